// Kernels that read a random image of 4 floats a pixel, and write one of the same size.

#define IMAGES write_only image2d_t out, read_only image2d_t in
#define PLACE (int2)(get_global_id(0), get_global_id(1))

kernel void unsampled(IMAGES) {
    int2 size = get_image_dim(in);
    if (all(PLACE < size))
        write_imagef(out, PLACE, read_imagef(in, size - 1 - PLACE) + get_image_height(out));
}

kernel void edges(IMAGES) {
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    if (all(PLACE < get_image_dim(out)))
        write_imagef(out, PLACE, read_imagef(in, edge, PLACE - 3) + read_imagef(in, border, PLACE + 2));
}

kernel void near_filtered(IMAGES, sampler_t given) {
    const sampler_t linear = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    float2 at = convert_float2(PLACE) * 0.0371f - 0.4003f;
    if (all(PLACE < get_image_dim(out)))
        write_imagef(out, PLACE, read_imagef(in, linear, at) + read_imagef(in, given, at));
}
