/* Compiles a file with the kernel of saxpy.ll, and runs it in the simulator. */

#include <lanelift.h>
#include <stdio.h>

static char text[1 << 16];

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) return fprintf(stderr, "usage: saxpy saxpy.ll\n"), 2;
    lanelift_input ir = {argv[1], text, fread(text, 1, sizeof text, file)};
    fclose(file);

    lanelift_compiler *compiler = lanelift_compiler_new();
    lanelift_options options = {.target = "gfx1100"};
    lanelift_result *code = lanelift_compile(compiler, ir, &options);
    lanelift_compiler_free(compiler);
    if (code->error) return fprintf(stderr, "%s\n", code->error), 1;

    float a = 2, x[] = {1, 2, 3}, y[] = {10, 20, 30};
    uint32_t n = 3;
    lanelift_argument arguments[] = {
        {LANELIFT_VALUE, &a, sizeof a},
        {LANELIFT_BUFFER, x, sizeof x},
        {LANELIFT_BUFFER, y, sizeof y},
        {LANELIFT_VALUE, &n, sizeof n},
    };
    lanelift_launch launch = {"saxpy", {1, 1, 1}, {64, 1, 1}, 0, arguments, 4};
    lanelift_result *run = lanelift_run((lanelift_input){"code", code->data, code->size}, &launch, NULL);
    if (run->error) return fprintf(stderr, "%s\n", run->error), 1;

    printf("%g %g %g\n", y[0], y[1], y[2]);
    lanelift_result_free(run);
    lanelift_result_free(code);
    return 0;
}
