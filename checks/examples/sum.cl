kernel void sum(global float *out, global const float *in, int count) {
    int id = __builtin_amdgcn_workitem_id_x();
    float total = 0;
    for (int i = 0; i < count; i++)
        total += in[id + i];
    out[id] = total;
}
