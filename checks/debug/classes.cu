// ; group-size: 64
// ; arg: zeros 512
// ; arg: random 1024 i32 7
// ; arg: i32:3
#define DEVICE __attribute__((device))
#ifdef __HIP__
#define LANE __builtin_amdgcn_workitem_id_x()
#else
#define LANE __nvvm_read_ptx_sreg_tid_x()
#endif

namespace shapes {
struct Point {
    int x, y;
    DEVICE int length() const {
        int squared = x * x + y * y;
        return squared;
    }
};
struct Marked : Point {
    unsigned kind : 3;
    int level : 5;
    double weight;
};
}

DEVICE const int offsets[2][2] = {{1, 2}, {3, 4}};

template <typename T> DEVICE T clamp(T value, T low, T high) {
    if (value < low)
        return low;
    T result = value > high ? high : value;
    return result;
}

DEVICE __attribute__((noinline)) int collatz(unsigned number, int depth) {
    if (number <= 1 || depth == 0)
        return 0;
    unsigned next = number & 1 ? 3 * number + 1 : number / 2;
    int rest = collatz(next, depth - 1);
    return rest * 3 + (int)number;
}

extern "C" __attribute__((global)) void k(long *out, const int *in, int rounds) {
    const int lane = LANE;
    shapes::Marked mark = {};
    mark.x = lane;
    mark.y = in[lane] >> 20;
    mark.kind = lane;
    mark.level = -lane;
    mark.weight = lane * 0.25;
    long total = 0;
    for (int round = 0; round < rounds; ++round) {
        int lane = round + offsets[round & 1][1];
        int &moved = mark.y;
        moved = clamp(moved + lane, -100, 100);
        total += mark.length();
    }
    unsigned left = lane;
    while (left % 7 != 0) {
        left += in[left] & 1 ? 1 : 8;
        total ^= left;
    }
    int steps = collatz(lane, 6);
    out[lane] = total + steps + mark.kind + mark.level + (long)mark.weight;
}
