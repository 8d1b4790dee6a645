// For matrices of 16 by 16, in workgroups of 8 by 8.
kernel void matmul(global float *c, global const float *a, global const float *b) {
    int column = 8 * __builtin_r600_read_tgid_x() + __builtin_r600_read_tidig_x();
    int row = 8 * __builtin_r600_read_tgid_y() + __builtin_r600_read_tidig_y();
    float sum = 0;
    for (int k = 0; k < 16; k++) sum += a[16 * row + k] * b[16 * k + column];
    c[16 * row + column] = sum;
}
