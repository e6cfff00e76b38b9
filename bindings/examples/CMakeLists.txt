# Builds against an installed Freshwire:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build

cmake_minimum_required(VERSION 3.16)
project(freshwire_examples C CXX)

find_package(Freshwire 1.0 REQUIRED)

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE Freshwire::freshwire)

add_executable(arm arm.c)
target_link_libraries(arm PRIVATE Freshwire::freshwire)

# The same arm, as one file to copy to a robot.
add_executable(arm_static arm.c)
target_link_libraries(arm_static PRIVATE Freshwire::freshwire_static)
