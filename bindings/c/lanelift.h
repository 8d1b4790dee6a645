/* lanelift: LLVM IR in, loadable GPU code out.
 *
 * Every function may be called from any thread, and none prints, exits or unwinds. Strings are
 * UTF-8 and end in a zero byte. No argument is kept after a call returns. */

#ifndef LANELIFT_H
#define LANELIFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps memory between compilations. Threads may share one. */
typedef struct lanelift_compiler lanelift_compiler;

/* An indexed file of bitcode, such as ocml.bc. Threads and compilations may share one. */
typedef struct lanelift_library lanelift_library;

/* The contents of a file, and what errors call it. The name may be null. */
typedef struct {
    const char *name;
    const void *data;
    size_t size;
} lanelift_input;

/* Never null. Give it to lanelift_result_free. */
typedef struct {
    /* The output, with a zero byte after it. Null after an error. */
    const char *data;
    size_t size;
    /* Null, or the whole error as the command line shows it. */
    const char *error;
    /* Its parts. The file is null, and the line and column are 0, where there is none. */
    const char *message;
    const char *file;
    size_t line;
    size_t column;
} lanelift_result;

enum {
    LANELIFT_EMIT_LOADABLE, /* a code object, or PTX */
    LANELIFT_EMIT_OBJECT,
    LANELIFT_EMIT_ASSEMBLY,
    LANELIFT_EMIT_ZEBIN /* Intel's native code; needs GenX_IR on the path */
};

/* Start from zeros, which ask for the defaults. A null pointer to options does too. */
typedef struct {
    const char *target;   /* "gfx1100", "gfx942:xnack-", "sm_90a"; by default the module's */
    const char *features; /* "+cumode" */
    const lanelift_library *const *libraries;
    size_t library_count;
    uint32_t emit;
    uint32_t wave;
    uint8_t code_object_version;
    bool debug_info;
    bool fp_fusion;
} lanelift_options;

enum {
    LANELIFT_VALUE,  /* `size` bytes at `data` */
    LANELIFT_BUFFER, /* a pointer to a copy of them, which is copied back after the run */
    LANELIFT_NULL,
    LANELIFT_SHARED  /* a pointer to `size` bytes of shared memory */
};

typedef struct {
    uint32_t kind;
    void *data;
    size_t size;
} lanelift_argument;

typedef struct {
    const char *kernel;
    uint32_t groups[3];
    uint32_t group_size[3];
    uint32_t shared; /* bytes of dynamic shared memory */
    const lanelift_argument *arguments;
    size_t argument_count;
} lanelift_launch;

const char *lanelift_version(void);

lanelift_compiler *lanelift_compiler_new(void);
void lanelift_compiler_free(lanelift_compiler *compiler);

/* Sets `*library`, to null after an error. The result has no output. */
lanelift_result *lanelift_library_new(lanelift_input bitcode, lanelift_library **library);
void lanelift_library_free(lanelift_library *library);

/* Compiles LLVM text or bitcode. The compiler may be null, which is slower. */
lanelift_result *lanelift_compile(const lanelift_compiler *compiler, lanelift_input ir,
                                  const lanelift_options *options);

/* Gives a relocatable object. Of the options, the target and the features count. */
lanelift_result *lanelift_assemble(lanelift_input text, const lanelift_options *options);
lanelift_result *lanelift_link(const lanelift_input *objects, size_t count);
lanelift_result *lanelift_disassemble(lanelift_input object);

/* Gives the JSON of `lanelift info --json`. */
lanelift_result *lanelift_info(lanelift_input object);

/* Runs a kernel on the CPU, as `lanelift run` does, and gives the JSON of its `--json`. */
lanelift_result *lanelift_run(lanelift_input program, const lanelift_launch *launch,
                              const lanelift_options *options);

void lanelift_result_free(lanelift_result *result);

#ifdef __cplusplus
}
#endif

#endif
