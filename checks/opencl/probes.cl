// Small kernels for what the corpus lacks. Each takes 32 words a lane to write, and as many random
// words and random floats to read. Kernels whose names start with `near` give floats that may
// differ in their last bits.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

#define BUFFERS global uint *out, global const uint *words, global const float *floats
#define START                                                                                      \
    uint id = get_global_id(0), a = words[id], b = words[id + 128], c = words[id + 256];           \
    float x = floats[id], y = floats[id + 128], z = floats[id + 256];                              \
    global uint *next = out + 32 * id
#define PUT(value) *next++ = (value)
#define PUT_FLOAT(value) PUT(as_uint((float)(value)))
#define PUT_LONG(value) PUT(value), PUT((ulong)(value) >> 32)
#define NOINLINE __attribute__((noinline))

kernel void work_items(BUFFERS) {
    START;
    for (uint axis = 0; axis < 3; axis++) {
        PUT(get_global_id(axis)), PUT(get_local_id(axis)), PUT(get_group_id(axis));
        PUT(get_global_size(axis)), PUT(get_local_size(axis)), PUT(get_num_groups(axis));
        PUT(get_global_offset(axis)), PUT(get_enqueued_local_size(axis));
    }
    PUT(get_work_dim()), PUT(get_global_linear_id()), PUT(get_local_linear_id());
}

kernel void integers(BUFFERS) {
    START;
    int s = a, t = b;
    PUT(abs(s)), PUT(abs_diff(s, t)), PUT(add_sat(s, t)), PUT(add_sat(a, b)), PUT(sub_sat(s, t));
    PUT(sub_sat(a, b)), PUT(hadd(s, t)), PUT(rhadd(a, b)), PUT(clz(a >> (b & 31)));
    PUT(ctz(a << (b & 31))), PUT(popcount(a)), PUT(mul_hi(s, t)), PUT(mad_hi(a, b, c));
    PUT(mad_sat(s >> 15, t >> 14, (int)c)), PUT(rotate(a, b)), PUT(clamp(s, -1000, 1 << 30));
    PUT(upsample((ushort)a, (ushort)b)), PUT(mad24(s >> 8, t >> 8, (int)c)), PUT(bitselect(a, b, c));
    PUT(a / (b >> (c & 31) | 1)), PUT(s % (t >> (c & 15) | 1)), PUT(select(a, b, c & 1));
    PUT(as_uint(add_sat(as_char4(a), as_char4(b)))), PUT(as_uint(max(as_short2(a), as_short2(b))));
    PUT(as_uint(select(as_char4(a), as_char4(b), as_char4(c)))), PUT(any(as_char4(a & b)));
    PUT(as_uint(shuffle(as_uchar4(a), as_uchar4(b)))), PUT(as_uint(as_uchar4(a) >> as_uchar4(b)));
}

kernel void longs(BUFFERS) {
    START;
    ulong p = upsample(a, b), q = upsample(c, a);
    PUT_LONG(p + q), PUT_LONG(p - q), PUT_LONG(p * q), PUT_LONG(p << (c & 63));
    PUT_LONG((long)p >> (c & 63)), PUT_LONG(p / (q >> (b & 63) | 1)), PUT_LONG(mul_hi(p, q));
    PUT_LONG((long)p % (long)(q >> (b & 63) | 1)), PUT_LONG(min((long)p, (long)q));
    PUT_LONG(rotate(p, q)), PUT(clz(p >> (c & 63))), PUT_FLOAT(p), PUT_LONG((long)(x * 1e15f));
}

kernel void exact_floats(BUFFERS) {
    START;
    int exponent;
    float whole;
    PUT_FLOAT(floor(x)), PUT_FLOAT(ceil(x)), PUT_FLOAT(rint(x)), PUT_FLOAT(round(x));
    PUT_FLOAT(trunc(x)), PUT_FLOAT(fma(x, y, z)), PUT_FLOAT(fmin(x, y)), PUT_FLOAT(fdim(x, y));
    PUT_FLOAT(copysign(x, y)), PUT_FLOAT(maxmag(x, y)), PUT_FLOAT(ldexp(x, (int)(a & 15)));
    PUT_FLOAT(frexp(x, &exponent)), PUT(exponent), PUT_FLOAT(fract(x, &whole)), PUT_FLOAT(whole);
    PUT_FLOAT(nextafter(x, y)), PUT_FLOAT(sign(x)), PUT_FLOAT(step(x, y)), PUT(ilogb(x));
    PUT(isless(x, y)), PUT(isnormal(as_float(a))), PUT(signbit(x)), PUT_FLOAT(fmod(x, y));
    PUT(as_uint(convert_char4(isgreater((float4)(x, y, z, 0), (float4)(y, z, x, x)))));
}

kernel void conversions(BUFFERS) {
    START;
    PUT(convert_int_rte(x)), PUT(convert_int_rtn(x)), PUT(convert_uint_sat(x * 1e9f));
    PUT(convert_uchar_sat_rtp(x * 99)), PUT(convert_short_sat((int)a >> 15));
    PUT(convert_int_sat(a)), PUT_FLOAT(convert_float_rtz(a)), PUT_FLOAT(convert_float_rtp((int)a));
    PUT(as_ushort((half)x * as_half((ushort)(a & 0x3fff)))), PUT_FLOAT(vload_half(0, (global const half *)(floats + id) + 1));
    vstore_half_rtz(x, 0, (global half *)next);
    vstore3(vload3(id, words), 1, next);
}

kernel void near_functions(BUFFERS) {
    START;
    float p = fabs(x) + 0.1f, unit = x / 4.1f;
    PUT_FLOAT(sin(x)), PUT_FLOAT(cos(x)), PUT_FLOAT(tan(unit)), PUT_FLOAT(asin(unit));
    PUT_FLOAT(acos(unit)), PUT_FLOAT(atan(x)), PUT_FLOAT(atan2(x, y)), PUT_FLOAT(sinh(x));
    PUT_FLOAT(cosh(x)), PUT_FLOAT(tanh(x)), PUT_FLOAT(asinh(x)), PUT_FLOAT(exp(x));
    PUT_FLOAT(exp2(x)), PUT_FLOAT(exp10(x)), PUT_FLOAT(expm1(x)), PUT_FLOAT(log(p));
    PUT_FLOAT(log2(p)), PUT_FLOAT(log10(p)), PUT_FLOAT(log1p(p)), PUT_FLOAT(pow(p, y));
    PUT_FLOAT(sqrt(p)), PUT_FLOAT(rsqrt(p)), PUT_FLOAT(cbrt(x)), PUT_FLOAT(hypot(x, y));
    PUT_FLOAT(erf(x)), PUT_FLOAT(sinpi(x)), PUT_FLOAT(pown(x, (int)(a & 3))), PUT_FLOAT(x / y);
}

kernel void near_geometry(BUFFERS) {
    START;
    float3 u = (float3)(x, y, z), v = (float3)(z, x + 1, y);
    PUT_FLOAT(dot(u, v)), PUT_FLOAT(length(u)), PUT_FLOAT(distance(u, v));
    PUT_FLOAT(cross(u, v).y), PUT_FLOAT(normalize(u).z), PUT_FLOAT(mix(x, y, 0.3f));
    PUT_FLOAT(smoothstep(-1.0f, 2.0f, x)), PUT_FLOAT(degrees(x)), PUT_FLOAT(native_divide(x, y));
    PUT_FLOAT(native_exp(x)), PUT_FLOAT(native_recip(x)), PUT_FLOAT(native_powr(fabs(x), y));
}

kernel void atomics(BUFFERS) {
    START;
    local int shared[8];
    uint lane = get_local_id(0);
    if (lane < 8) shared[lane] = lane;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(shared, a), atomic_sub(shared + 1, a), atomic_min(shared + 2, (int)a);
    atomic_max((local uint *)shared + 3, a), atomic_xor(shared + 4, a), atomic_inc(shared + 5);
    barrier(CLK_LOCAL_MEM_FENCE);
    PUT(shared[lane & 7]);
    next[4] = a & 1;
    PUT(atomic_cmpxchg(next + 4, 1, b)), PUT(atomic_xchg(next + 4, c)), PUT(atomic_dec(next + 4));
    atomic_or(out + 20, a & b & c & 0xffff), atomic_max((global int *)out + 21, (int)a);
    atomic_and(out + 22, a | b | c | 0xffff), atom_add((global ulong *)out + 12, upsample(a, b));
}

kernel void sub_groups(BUFFERS) {
    START;
    PUT(get_sub_group_size()), PUT(get_max_sub_group_size()), PUT(get_num_sub_groups());
    PUT(get_sub_group_id()), PUT(get_sub_group_local_id()), PUT(sub_group_broadcast(a, 3));
    PUT(sub_group_reduce_add(a)), PUT(sub_group_reduce_min((int)a)), PUT(sub_group_all(a & 15));
    PUT(sub_group_scan_inclusive_add(a)), PUT(sub_group_scan_exclusive_max(a));
    PUT_FLOAT(sub_group_reduce_max(x)), PUT(sub_group_any((a & 15) == 0));
    PUT(sub_group_shuffle(a, b & 3)), PUT(sub_group_shuffle_xor(a, 1));
    if (a & 1) PUT(sub_group_ballot(b & 1).x), PUT(sub_group_broadcast_first(b));
}

kernel void work_groups(BUFFERS) {
    START;
    local uint2 copied[16];
    PUT(work_group_reduce_add(a)), PUT(work_group_scan_exclusive_min((int)a));
    PUT(work_group_broadcast(b, 41)), PUT(work_group_any((a & 63) == 0) != 0);
    event_t copy = async_work_group_strided_copy(copied, (global const uint2 *)words, 16, 3, 0);
    wait_group_events(1, &copy);
    PUT(copied[a & 15].y);
}

kernel void private_arrays(BUFFERS) {
    START;
    uint small[8], large[300];
    for (uint i = 0; i < 8; i++) small[i] = words[i] + a;
    for (uint i = 0; i < 300; i++) large[i] = words[i] ^ b;
    small[b & 7] = c, large[c % 300] = a;
    PUT(small[a & 7]), PUT(large[a % 300]), PUT(large[c % 300]);
}

constant ushort primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

NOINLINE uint through(generic uint *pointer, uint value) { return *pointer += value; }

kernel void spaces(BUFFERS) {
    START;
    local uint shared[64];
    uint own = b;
    shared[get_local_id(0)] = c, next[1] = 7;
    PUT(through(a & 1 ? (generic uint *)&own : a & 2 ? (generic uint *)(shared + get_local_id(0)) : next + 1, a));
    next++, PUT(own), PUT(shared[get_local_id(0)]), PUT(primes[a & 7]);
}

NOINLINE uint collatz(uint n) {
    uint steps = 0;
    for (; n > 1; steps++) {
        if (steps == 20) return n;
        n = n & 1 ? 3 * n + 1 : n / 2;
    }
    return steps;
}

kernel void subroutines(BUFFERS) {
    START;
    PUT(collatz(a & 63));
    if (b & 1) PUT(collatz(c & 255));
}

NOINLINE uint fibonacci(uint n, uint seed) {
    return n < 2 ? seed : fibonacci(n - 1, seed + 1) ^ 3 * fibonacci(n - 2, seed);
}

kernel void recursion(BUFFERS) {
    START;
    PUT(fibonacci(a % 6, b));
}

kernel void near_rare_functions(BUFFERS) {
    START;
    float p = fabs(x) + 0.1f, unit = x / 4.1f, cosine;
    PUT_FLOAT(acosh(p + 1)), PUT_FLOAT(atanh(unit)), PUT_FLOAT(cospi(x)), PUT_FLOAT(tanpi(unit / 3));
    PUT_FLOAT(asinpi(unit)), PUT_FLOAT(acospi(unit)), PUT_FLOAT(atanpi(x)), PUT_FLOAT(atan2pi(x, y));
    PUT_FLOAT(erfc(x)), PUT_FLOAT(tgamma(p)), PUT_FLOAT(lgamma(p)), PUT_FLOAT(logb(x));
    PUT_FLOAT(powr(p, y)), PUT_FLOAT(rootn(x, 3)), PUT_FLOAT(remainder(x, y));
    PUT_FLOAT(sincos(x, &cosine)), PUT_FLOAT(cosine), PUT_FLOAT(half_sqrt(p));
}

#define SPIRV __attribute__((overloadable, convergent))
SPIRV ulong __spirv_BuiltInGlobalInvocationId(int);
SPIRV int __spirv_ocl_s_max(int, int);
SPIRV uint __spirv_ocl_u_mul_hi(uint, uint);
SPIRV float __spirv_ocl_fclamp(float, float, float);
SPIRV int __spirv_ConvertFToS_Rint_rtp(float);
SPIRV int __spirv_AtomicIAdd(global int *, int, int, int);
SPIRV int __spirv_AtomicCompareExchange(global int *, int, int, int, int, int);
SPIRV int __spirv_GroupSMax(int, int, int);
SPIRV void __spirv_ControlBarrier(int, int, int);

kernel void spirv_names(BUFFERS) {
    START;
    PUT(__spirv_BuiltInGlobalInvocationId(0)), PUT(__spirv_ocl_s_max((int)a, (int)b));
    PUT(__spirv_ocl_u_mul_hi(a, b)), PUT_FLOAT(__spirv_ocl_fclamp(x, -1.0f, 2.0f));
    PUT(__spirv_ConvertFToS_Rint_rtp(x)), PUT(__spirv_GroupSMax(2, 1, (int)a));
    global int *cell = (global int *)next + 4;
    __spirv_AtomicIAdd(cell, 1, 0, a & 1);
    __spirv_ControlBarrier(2, 2, 0x210);
    PUT(__spirv_AtomicCompareExchange(cell, 1, 0, 0, b, 1));
}
