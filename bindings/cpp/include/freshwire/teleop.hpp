// Filters that leave out what a hand cannot feel, and rebuild a smooth signal at the other end.
//
// A sample with a NaN or an infinity throws Status::bad_sample, and changes nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>

#include "bytes.hpp"
#include "handle.hpp"
#include "time.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace detail {

class Filter : public Handle {
public:
    /// Forgets its samples: for a new peer, after a failed send, or on a stale notice.
    void reset() { check(freshwire_filter_reset(native_handle())); }

protected:
    explicit Filter(freshwire_handle* owned) noexcept : Handle(owned) {}
};

} // namespace detail

namespace teleop {

template <std::size_t Axes>
using Vector = std::array<float, Axes>;
using Pose = freshwire_pose;
using Motion = freshwire_motion;

/// Little-endian floats, the same in every language.
template <std::size_t Axes>
std::array<std::byte, 4 * Axes> encode(const Vector<Axes>& vector) {
    std::array<std::byte, 4 * Axes> bytes;
    detail::check(freshwire_vector_encode(vector.data(), Axes, bytes.data(), bytes.size()));
    return bytes;
}

inline std::array<std::byte, FRESHWIRE_MOTION_BYTES> encode(const Motion& motion) {
    std::array<std::byte, FRESHWIRE_MOTION_BYTES> bytes;
    detail::check(freshwire_motion_encode(&motion, bytes.data(), bytes.size()));
    return bytes;
}

/// Reads a Vector or a Motion, and checks that it is fit for use.
template <class Sample>
Sample decode(Bytes bytes) {
    Sample sample{};
    if constexpr (std::is_same_v<Sample, Motion>) {
        detail::check(freshwire_motion_decode(bytes.data(), bytes.size(), &sample));
    } else {
        detail::check(
            freshwire_vector_decode(bytes.data(), bytes.size(), sample.data(), sample.size()));
    }
    return sample;
}

/// Where a motion is after `elapsed`, if it keeps its velocities.
inline Pose predict(const Motion& motion, Duration elapsed) {
    return detail::result_of<Pose>(freshwire_motion_predict, &motion, elapsed.count());
}

inline float distance(const Pose& first, const Pose& second) {
    float length = 0;
    detail::check(freshwire_pose_compare(&first, &second, &length, nullptr));
    return length;
}

/// In radians.
inline float angle(const Pose& first, const Pose& second) {
    return detail::result_of<float>(freshwire_pose_compare, &first, &second, nullptr);
}

/// Sends a force or a velocity only when a person could feel the change.
template <std::size_t Axes>
class Deadband : public detail::Filter {
public:
    /// The band's radius is the share `relative` of the last value sent, and at least `floor`.
    /// A sample is also sent every `refresh`, to keep a lifetime alive.
    explicit Deadband(float relative, float floor = 0, std::optional<Duration> refresh = {})
        : Filter(detail::result_of<freshwire_deadband*>(freshwire_deadband_new, Axes, relative,
                                                        floor, detail::or_default(refresh))) {}

    /// Whether to send the sample. If so, it is taken as sent.
    bool offer(const Vector<Axes>& sample, Clock::time_point now = Clock::now()) {
        return detail::result_of<std::uint32_t>(freshwire_deadband_offer,
                                                raw_as<freshwire_deadband>(), sample.data(), Axes,
                                                detail::since_epoch(now)) != 0;
    }
};

/// Sends a pose only when the receiver's prediction of it has gone too far wrong.
class Reckoner : public detail::Filter {
public:
    /// Velocities are averaged over `smoothing`, 8 ms by default.
    Reckoner(float max_distance, float max_angle, std::optional<Duration> refresh = {},
             std::optional<Duration> smoothing = {})
        : Filter(detail::result_of<freshwire_reckoner*>(freshwire_reckoner_new, max_distance,
                                                        max_angle, detail::or_default(refresh),
                                                        detail::or_default(smoothing))) {}

    /// The motion to send, if any. Velocities are estimated from the poses, so offer every one.
    std::optional<Motion> offer(const Pose& pose, Clock::time_point now = Clock::now()) {
        Motion motion{};
        const auto should_send = detail::result_of<std::uint32_t>(
            freshwire_reckoner_offer, raw(), &pose, detail::since_epoch(now), &motion);
        if (!should_send) return std::nullopt;
        return motion;
    }

    /// Whether to send it, for a device that measures its own velocities.
    bool offer_motion(const Motion& motion, Clock::time_point now = Clock::now()) {
        return detail::result_of<std::uint32_t>(freshwire_reckoner_offer_motion, raw(), &motion,
                                                detail::since_epoch(now)) != 0;
    }

private:
    freshwire_reckoner* raw() const noexcept { return raw_as<freshwire_reckoner>(); }
};

/// Carries the newest motion forward to the present.
class Predictor : public detail::Filter {
public:
    /// It looks no further ahead than `horizon`, and spreads a correction over `easing`: 20 ms.
    explicit Predictor(Duration horizon, std::optional<Duration> easing = {})
        : Filter(detail::result_of<freshwire_predictor*>(freshwire_predictor_new, horizon.count(),
                                                         detail::or_default(easing))) {}

    void push(const Motion& motion, Duration age, Clock::time_point now = Clock::now()) {
        detail::check(
            freshwire_predictor_push(raw(), &motion, age.count(), detail::since_epoch(now)));
    }

    /// Nothing before the first motion.
    std::optional<Pose> at(Clock::time_point now = Clock::now()) {
        Pose pose{};
        const auto status = freshwire_predictor_at(raw(), detail::since_epoch(now), &pose);
        if (!detail::succeeded(status, FRESHWIRE_NOT_FOUND)) return std::nullopt;
        return pose;
    }

private:
    freshwire_predictor* raw() const noexcept { return raw_as<freshwire_predictor>(); }
};

/// Plays a Vector or a Pose back a fixed delay after it was made, blending between samples.
template <class Sample>
class Interpolator : public detail::Filter {
public:
    explicit Interpolator(Duration delay)
        : Filter(detail::result_of<freshwire_interpolator*>(freshwire_interpolator_new, axes(),
                                                            delay.count())) {}

    void push(const Sample& sample, Duration age, Clock::time_point now = Clock::now()) {
        const auto time = detail::since_epoch(now);
        if constexpr (is_pose) {
            detail::check(freshwire_interpolator_push_pose(raw(), &sample, age.count(), time));
        } else {
            detail::check(
                freshwire_interpolator_push(raw(), sample.data(), axes(), age.count(), time));
        }
    }

    /// Nothing before the first sample.
    std::optional<Sample> at(Clock::time_point now = Clock::now()) {
        const auto time = detail::since_epoch(now);
        Sample sample{};
        freshwire_status status;
        if constexpr (is_pose) {
            status = freshwire_interpolator_pose_at(raw(), time, &sample);
        } else {
            status = freshwire_interpolator_at(raw(), time, sample.data(), axes());
        }
        if (!detail::succeeded(status, FRESHWIRE_NOT_FOUND)) return std::nullopt;
        return sample;
    }

    /// How many samples came too old to blend. If it grows, raise the delay.
    std::uint64_t late() const {
        return detail::result_of<std::uint64_t>(freshwire_interpolator_late, raw());
    }

private:
    static constexpr bool is_pose = std::is_same_v<Sample, Pose>;

    static constexpr std::size_t axes() noexcept {
        if constexpr (is_pose) {
            return FRESHWIRE_AXES_POSE;
        } else {
            return std::tuple_size_v<Sample>;
        }
    }

    freshwire_interpolator* raw() const noexcept { return raw_as<freshwire_interpolator>(); }
};

} // namespace teleop

FRESHWIRE_END_NAMESPACE
