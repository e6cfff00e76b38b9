#include "check.hpp"

#include <cmath>

namespace teleop = fw::teleop;

static constexpr fw::Clock::time_point start{1h};

static teleop::Pose pose_at(float x) { return {{x, 0, 0}, {0, 0, 0, 1}}; }

static bool near(float left, float right) { return std::fabs(left - right) < 1e-3f; }

TEST(a_deadband_leaves_small_changes_out) {
    teleop::Deadband<3> band(0.1f, 0.01f, 100ms);
    CHECK(band.offer({1, 0, 0}, start) && !band.offer({1.05f, 0, 0}, start + 1ms));
    CHECK(band.offer({1.05f, 0, 0}, start + 101ms));
    CHECK_THROWS(bad_sample, band.offer({NAN, 0, 0}, start + 102ms));
    band.reset();
    CHECK(band.offer({1.05f, 0, 0}, start + 103ms));

    const teleop::Vector<3> force{1, 2, 3};
    CHECK(teleop::decode<teleop::Vector<3>>(teleop::encode(force)) == force);
    CHECK_THROWS(bad_sample, teleop::decode<teleop::Vector<2>>(teleop::encode(force)));
}

TEST(a_predictor_carries_a_motion_forward) {
    teleop::Reckoner reckoner(0.001f, 0.02f);
    CHECK(reckoner.offer(pose_at(0), start) && !reckoner.offer(pose_at(0), start + 1ms));
    const teleop::Motion motion{pose_at(1), {2, 0, 0}, {}};
    CHECK(reckoner.offer_motion(motion, start + 2ms));

    teleop::Predictor hand(200ms);
    CHECK(!hand.at(start));
    hand.push(teleop::decode<teleop::Motion>(teleop::encode(motion)), 50ms, start);
    CHECK(near(hand.at(start + 50ms)->position[0], 1.2f));
    CHECK(near(teleop::distance(teleop::predict(motion, 1s), pose_at(0)), 3));
    CHECK(near(teleop::angle(pose_at(0), {{}, {0, 0, 1, 0}}), 3.1416f));
}

TEST(an_interpolator_blends_vectors_and_poses) {
    teleop::Interpolator<teleop::Vector<1>> force(20ms);
    teleop::Interpolator<teleop::Pose> pose(20ms);
    CHECK(!force.at(start) && !pose.at(start));
    force.push({0}, 0s, start);
    force.push({1}, 0s, start + 10ms);
    pose.push(pose_at(0), 0s, start);
    pose.push(pose_at(1), 0s, start + 10ms);
    CHECK(near(force.at(start + 25ms)->at(0), 0.5f) && force.late() == 0);
    CHECK(near(pose.at(start + 25ms)->position[0], 0.5f));
}
