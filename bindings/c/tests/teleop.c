// The teleoperation kit, on a made-up clock.

#include "check.h"

#include <math.h>

#define MS FRESHWIRE_MILLISECONDS

static int is_near(float value, float wanted) { return fabsf(value - wanted) < 1e-3f; }

static freshwire_pose pose_at(float x) { return (freshwire_pose){{x, 0, 0}, {0, 0, 0, 1}}; }

static uint32_t offer(freshwire_deadband* band, float force, int64_t now_ns) {
    uint32_t should_send;
    OK(freshwire_deadband_offer(band, (float[]){force, 0}, 2, now_ns, &should_send));
    return should_send;
}

static void a_deadband_sends_what_can_be_felt(void) {
    freshwire_deadband* band;
    uint32_t should_send;
    EXPECT(BAD_ARGUMENT, freshwire_deadband_new(2, NAN, 0, 0, &band));
    EXPECT(BAD_ARGUMENT, freshwire_deadband_new(FRESHWIRE_MAX_AXES + 1, 0.1f, 0, 0, &band));
    OK(freshwire_deadband_new(2, 0.1f, 0, MS(50), &band));
    CHECK(offer(band, 10, 0) && !offer(band, 10.5f, MS(1)) && offer(band, 12, MS(2)));
    CHECK(!offer(band, 12, MS(51)) && offer(band, 12, MS(52)));
    OK(freshwire_filter_reset(band));
    CHECK(offer(band, 12, MS(53)));
    EXPECT(BAD_SAMPLE, freshwire_deadband_offer(band, (float[]){NAN, 0}, 2, 0, &should_send));
    EXPECT(BAD_ARGUMENT, freshwire_deadband_offer(band, (float[]){1}, 1, 0, &should_send));
    OK(freshwire_free(band));
}

static void vectors_are_little_endian_floats(void) {
    unsigned char bytes[8];
    float vector[2];
    EXPECT(SHORT_BUFFER, freshwire_vector_encode((float[]){1, -2}, 2, bytes, 7));
    OK(freshwire_vector_encode((float[]){1, -2}, 2, bytes, sizeof bytes));
    CHECK(memcmp(bytes, "\0\0\x80\x3f\0\0\0\xc0", sizeof bytes) == 0);
    OK(freshwire_vector_decode(bytes, sizeof bytes, vector, 2));
    CHECK(is_near(vector[1], -2));
    EXPECT(BAD_SAMPLE, freshwire_vector_decode(bytes, sizeof bytes, vector, 1));
    EXPECT(BAD_SAMPLE, freshwire_vector_decode("\0\0\xc0\x7f", 4, vector, 1));
}

static void interpolators_blend(void) {
    freshwire_interpolator *vectors, *poses;
    freshwire_pose first = pose_at(0), second = pose_at(4), blended;
    float value;
    uint64_t late;
    OK(freshwire_interpolator_new(1, MS(20), &vectors));
    OK(freshwire_interpolator_new(FRESHWIRE_AXES_POSE, MS(20), &poses));
    EXPECT(NOT_FOUND, freshwire_interpolator_at(vectors, 0, &value, 1));
    EXPECT(BAD_ARGUMENT, freshwire_interpolator_pose_at(vectors, 0, &blended));
    OK(freshwire_interpolator_push(vectors, (float[]){0}, 1, 0, 0));
    OK(freshwire_interpolator_push(vectors, (float[]){2}, 1, 0, MS(10)));
    OK(freshwire_interpolator_push_pose(poses, &first, 0, 0));
    OK(freshwire_interpolator_push_pose(poses, &second, 0, MS(10)));
    OK(freshwire_interpolator_at(vectors, MS(25), &value, 1));
    OK(freshwire_interpolator_pose_at(poses, MS(25), &blended));
    CHECK(is_near(value, 1) && is_near(blended.position[0], 2));
    OK(freshwire_interpolator_push_pose(poses, &second, MS(21), MS(40)));
    OK(freshwire_interpolator_late(poses, &late));
    CHECK(late == 1);
    OK(freshwire_free(vectors));
    OK(freshwire_free(poses));
}

static void dead_reckoning_spares_an_even_motion(void) {
    freshwire_reckoner* reckoner;
    freshwire_predictor* predictor;
    freshwire_motion motion = {pose_at(0), {1, 0, 0}, {0, 0, 0}}, received;
    freshwire_pose expected = pose_at(0.5f), leap = pose_at(9), shown;
    unsigned char bytes[FRESHWIRE_MOTION_BYTES];
    uint32_t should_send;
    float distance;
    OK(freshwire_reckoner_new(0.01f, 0.01f, 0, 0, &reckoner));
    OK(freshwire_predictor_new(FRESHWIRE_SECONDS(1), 0, &predictor));
    OK(freshwire_reckoner_offer_motion(reckoner, &motion, 0, &should_send));
    CHECK(should_send);
    OK(freshwire_motion_encode(&motion, bytes, sizeof bytes));
    OK(freshwire_motion_decode(bytes, sizeof bytes, &received));
    OK(freshwire_predictor_push(predictor, &received, MS(100), MS(100)));
    OK(freshwire_predictor_at(predictor, MS(500), &shown));
    OK(freshwire_pose_compare(&shown, &leap, &distance, NULL));
    CHECK(is_near(distance, 8.5f));
    OK(freshwire_motion_predict(&received, MS(250), &shown));
    CHECK(is_near(shown.position[0], 0.25f));
    OK(freshwire_reckoner_offer(reckoner, &expected, MS(500), &motion, &should_send));
    CHECK(!should_send);
    OK(freshwire_reckoner_offer(reckoner, &leap, MS(501), &motion, &should_send));
    CHECK(should_send && is_near(motion.pose.position[0], 9));
    OK(freshwire_free(reckoner));
    OK(freshwire_free(predictor));
}

int main(void) {
    a_deadband_sends_what_can_be_felt();
    vectors_are_little_endian_floats();
    interpolators_blend();
    dead_reckoning_spares_an_even_motion();
}
