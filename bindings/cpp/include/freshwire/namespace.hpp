// The namespace of these headers, whose inner name is their release.
//
// A release may add fields to structs and kinds to variants. With the release in every symbol, two
// parts of a program that were built with different ones never mix up their definitions.
#pragma once

#define FRESHWIRE_BEGIN_NAMESPACE                                                                  \
    namespace freshwire {                                                                          \
    inline namespace v1_0 {
#define FRESHWIRE_END_NAMESPACE                                                                    \
    }                                                                                              \
    }
