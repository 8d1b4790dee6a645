; Atomic accesses of 128 bits: a sum that carries, a failing and a succeeding exchange, and a load.
; expect: 4294967295 4294967295 0 0 0 0 1 0 9 0 0 0 0 1
@cell = internal addrspace(1) global i128 0, align 16

define ptx_kernel void @k(ptr %out, i32 %one) {
  store atomic i128 18446744073709551615, ptr addrspace(1) @cell release, align 16
  %step = zext i32 %one to i128
  %old = atomicrmw add ptr addrspace(1) @cell, i128 %step syncscope("device") seq_cst
  store i128 %old, ptr %out
  %failed = cmpxchg ptr addrspace(1) @cell, i128 0, i128 7 acq_rel acquire
  %found = extractvalue { i128, i1 } %failed, 0
  %at4 = getelementptr i32, ptr %out, i32 4
  store i128 %found, ptr %at4
  %changed = cmpxchg ptr addrspace(1) @cell, i128 %found, i128 9 monotonic monotonic
  %now = load atomic i128, ptr addrspace(1) @cell acquire, align 16
  %at8 = getelementptr i32, ptr %out, i32 8
  store i128 %now, ptr %at8
  %no = extractvalue { i128, i1 } %failed, 1
  %yes = extractvalue { i128, i1 } %changed, 1
  %r12 = zext i1 %no to i32
  %r13 = zext i1 %yes to i32
  %at12 = getelementptr i32, ptr %out, i32 12
  store i32 %r12, ptr %at12
  %at13 = getelementptr i32, ptr %out, i32 13
  store i32 %r13, ptr %at13
  ret void
}
