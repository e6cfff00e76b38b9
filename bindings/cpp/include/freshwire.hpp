// Freshwire for C++17: messaging for programs that must act on the present.
//
// Objects own their handles, and can be moved but not copied. Failures throw freshwire::Error.
// A method named try_… takes a timeout, zero by default, and returns nothing or false when that
// ends. Threads may share an object, but only one at a time may receive from it.
//
// Include this header alone. The others' names, and all names in `detail`, may change; the public
// methods that a class inherits from there will not.
#pragma once

#include "freshwire/array.hpp"
#include "freshwire/channel.hpp"
#include "freshwire/library.hpp"
#include "freshwire/listener.hpp"
#include "freshwire/mirror.hpp"
#include "freshwire/publisher.hpp"
#include "freshwire/teleop.hpp"
#include "freshwire/wait_set.hpp"
#include "freshwire/world/member.hpp"
