/* Stands in for Csmith's runtime, which needs a C library. Both builds give `crc32_context`. */

#include <float.h>
#include <limits.h>
#include <stdint.h>

#define STATIC static inline
#define UNSAFE_FLOAT
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
#include <csmith/safe_math.h>

static uint32_t crc32_context;

static inline void mix(uint64_t value) {
    crc32_context = (crc32_context * 33 + (uint32_t)value) * 33 + (uint32_t)(value >> 32);
}

#define transparent_crc(value, name, print) mix(value)
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(checksum, print)

static int program(void);

#if defined __AMDGPU__ || defined __NVPTX__

__attribute__((device_kernel)) void k(__attribute__((address_space(1))) uint32_t *out) {
    program();
    *out = crc32_context;
}

#else

int printf(const char *, ...);
_Noreturn void exit(int);

/* Many of Csmith's programs run for ever. Counting blocks drops the same ones on every machine. */
__attribute__((no_sanitize("coverage"))) void __sanitizer_cov_trace_pc(void) {
    static int blocks;
    if (++blocks > 100000) exit(0);
}

int main(void) {
    program();
    printf("%u", crc32_context);
    return 0;
}

#endif

#define main program
#define printf(...)
