// What the corpus lacks: data with addresses in it, every kind of argument, and calls of each kind.
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable

constant int table[4] = {1, 2, 3, 5};
global int counter = 5;
global int zeros[7];
global int *global pointer = &zeros[3];
constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

__attribute__((noinline)) int recursive(int n) {
    return n < 2 ? n + counter : recursive(n - 1) * recursive(n - 2);
}

__attribute__((noinline)) int first(int n) { return n * 3 + table[n & 3]; }

__attribute__((noinline)) int second(int n) { return recursive(n) * 5; }

kernel void calls(global int *out) {
    int i = get_global_id(0);
    int (*chosen)(int) = out[0] ? first : second;
    out[i] = chosen(i) + *pointer;
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void arguments(global int *out, constant int *in, local int *given, int n, char unused) {
    local int own[64];
    int i = get_local_id(0), kept[100];
    for (int j = 0; j < n; j++)
        kept[j] = in[j] * i;
    own[i] = n;
    given[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = kept[out[0]] + own[n] + given[n];
    atomic_inc(out + 3);
}

__attribute__((intel_reqd_sub_group_size(32), work_group_size_hint(8, 2, 1)))
kernel void images(read_only image2d_t in, write_only image2d_t out, sampler_t sampler, float4 scale) {
    int2 at = (int2)(get_global_id(0), get_image_width(in));
    float4 sum = read_imagef(in, SAMPLER, at + 1) + read_imagef(in, edge, at);
    write_imagef(out, at, scale * sum);
}
