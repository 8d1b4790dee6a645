// Integer kernels whose variables are followed through native code. Each takes (out, in, n).

global uint counter = 5;
constant uint table[4] = {1, 2, 3, 5};

static uint mixed(uint a, uint b) {
    uint sum = a + b;
    uint turned = rotate(sum, 7u);
    return turned ^ a;
}

kernel void branches(global uint *out, global const uint *in, uint n) {
    uint i = get_local_id(0);
    uint x = in[i];
    uint y = x * 3 + n;
    ushort small = x >> 5;
    if (x & 1) {
        uint uniform = in[n] * 5;
        uint z = mixed(y, uniform);
        out[i + 32] = z;
        y = z + in[i + 1];
    } else {
        ulong wide = (ulong)x * y + n;
        ushort other = in[i + 2] + small;
        out[i + 64] = (wide >> 32) + other;
        y = wide;
    }
    uint last = y + table[x & 3] + counter;
    out[i] = last;
}

kernel void loops(global uint *out, global const uint *in, uint n) {
    uint i = get_local_id(0);
    uint sum = i;
    global const uint *p = in + i;
    uint steps = 0;
    while (*p & 3) {
        uint item = *p;
        sum = mixed(sum, item);
        steps++;
        p += 3;
    }
    out[i + 32] = steps;
    for (uint j = 0; j < n; j++) {
        uint each = in[j] + sum;
        if (each & 8)
            break;
        sum += each * j;
    }
    out[i] = sum;
}

kernel void memory(global uint *out, global const uint *in, uint n) {
    local uint shared[32];
    uint i = get_local_id(0);
    uint kept[6];
    for (uint j = 0; j < 6; j++)
        kept[j] = in[i + j];
    kept[n & 3] = i;
    shared[i] = kept[in[i] & 3];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint mine = shared[i ^ 1];
    out[i] = mine + kept[mine & 3];
}

__attribute__((noinline)) static uint helper(global const uint *from, uint a) {
    uint loaded = from[a & 63];
    uint result = loaded * a + 1;
    return result + from[result & 63];
}

kernel void subroutines(global uint *out, global const uint *in, uint n) {
    uint i = get_local_id(0);
    uint before = in[i] + n;
    uint first = helper(in, before);
    if (first & 2)
        first += helper(in, i);
    uint after = first ^ before;
    out[i] = after;
}

__attribute__((noinline)) static uint recursive(uint depth, uint seed) {
    uint own[3] = {seed, depth, seed * 7};
    if (depth == 0)
        return seed + counter;
    uint inner = recursive(depth - 1, own[seed & 1] + 3);
    uint again = inner * own[inner & 2];
    return again ^ seed;
}

kernel void stack_calls(global uint *out, global const uint *in, uint n) {
    uint i = get_local_id(0);
    uint seed = in[i];
    uint got = recursive(seed & 3, seed + n);
    uint total = got + seed;
    out[i] = total;
}

// More values than there are registers.
kernel void spills(global uint *out, global const uint *in, uint n) {
    uint i = get_local_id(0);
    uint16 a = vload16(i, in), b = a * 3 + n, c = a ^ b, d = b + c, e = d * 5;
    for (uint j = 0; j < n; j++) {
        a += b ^ in[j];
        b += c;
        c ^= d;
        d += e;
        e ^= a;
    }
    uint16 all = a + b + c + d + e;
    vstore16(all, i, out);
}
