	.file 1 "src" "sum.cl"
	.text
	.globl sum
	.p2align 8
	.type sum,@function
sum:
	.loc 1 3 5
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, table@rel32@lo+4
	s_addc_u32 s5, s5, table@rel32@hi+12
	s_getpc_b64 s[6:7]
	s_add_u32 s6, s6, counter@gotpcrel32@lo+4
	s_addc_u32 s7, s7, counter@gotpcrel32@hi+12
	s_getpc_b64 s[8:9]
	s_add_u32 s8, s8, scale@rel32@lo+4
	s_addc_u32 s9, s9, scale@rel32@hi+12
1:	.loc 1 4 9 is_stmt 0
	s_swappc_b64 s[30:31], s[8:9]
	v_add_f32 v17, v0, v1
	s_cbranch_scc1 1b
	s_endpgm
	.size sum, .-sum

	.rodata
	.p2align 6
	.amdhsa_kernel sum
		.amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
		.amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_kernarg_size 8
		.amdhsa_group_segment_fixed_size lds_bytes
	.end_amdhsa_kernel
	.type table,@object
table:
	.float 1.5, -2
	.size table, 8

	.data
pointers:
	.quad table+4, scale

	.set lds_bytes, max(256, 4096)

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: sum                    ; as the source has it
    .symbol: sum.kd
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 4096
    .private_segment_fixed_size: 0
    .wavefront_size: 32
    .sgpr_count: 34
    .vgpr_count: 18
    .max_flat_workgroup_size: 64
    .args:
      - { .name: n, .type_name: 'a; "b" // é', .offset: 0, .size: 8, .value_kind: global_buffer }
...
	.end_amdgpu_metadata
