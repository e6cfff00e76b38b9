#include "check.hpp"

int main(int count, char** arguments) {
    CHECK(count == 2);
    hub = arguments[1];
    for (const Test& test : tests) {
        std::fprintf(stderr, "%s\n", test.name);
        test.run(fw::Path::local);
        test.run(fw::Path::network);
    }
    fw::shutdown();
    std::printf("%zu tests passed\n", tests.size());
}
