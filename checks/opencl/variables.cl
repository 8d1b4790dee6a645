// Variables of many kinds in little code, as a seed for the readers of debug information.
enum colour { RED, GREEN };
typedef struct { float x; int counts[2]; char flag; } item;

static int twice(int n) {
    int result = 2 * n;
    return result;
}

kernel void k(global int *out, int n) {
    item it = {1.5f, {n, out[1]}, 1};
    enum colour colour = n > 2 ? RED : GREEN;
    for (int i = 0; i < n; i++) out[i] = twice(it.counts[i & 1]) + colour;
}
