// ; group-size: 32
// ; arg: zeros 128
// ; arg: random 1024 i32 3
// ; arg: i32:5
typedef struct { int steps; float mass; short charge; } Particle;
enum Phase { SOLID, LIQUID = 5 };
constant int weights[4] = {3, 5, 7, 11};

static int weigh(int index, int bias) {
    int weight = weights[index & 3];
    return weight * 2 + bias;
}

__attribute__((noinline)) static long far(long seed, int rounds) {
    ulong state = seed;
    for (int round = 0; round < rounds; round++)
        state = state * 6364136223846793005L + round;
    return state;
}

kernel void k(global int *out, global const int *in, int count) {
    int id = __builtin_amdgcn_workitem_id_x();
    int history[40] = {0};
    Particle particle = {id, 2.0f, -1};
    enum Phase phase = id & 1 ? LIQUID : SOLID;
    float4 velocity = (float4)(id, 1.0f, 2.0f, id * 0.5f);
    bool is_heavy = in[id] > 0;
    for (int step = 0; step < count + (id & 3); step++) {
        int sample = in[id * 8 + step];
        history[sample & 31] += step;
        particle.steps += weigh(step, sample & 7);
        if (sample & 4) {
            particle.mass += velocity.w;
            history[39] = sample;
            continue;
        }
        velocity.x = velocity.x + particle.mass;
    }
    unsigned sum = 0;
    for (int i = 0; i < 4; i++)
        sum += in[i] ^ id;
    long mixed = far(sum, id & 7);
    uchar low = (uchar)mixed;
    out[id] = particle.steps + (int)velocity.x + history[id] + is_heavy + phase + low + particle.charge;
}
