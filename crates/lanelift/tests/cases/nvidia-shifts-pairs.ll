; PTX cannot shift two halves of a register at once.
; group-size: 1
; arg: words 0x80018421 0x00040001 0 0 0
; expect 0 at 2: 0x00100842 0x08004210 0xf800c210
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr %words) {
  %value = load <2 x i16>, ptr %words
  %second = getelementptr i32, ptr %words, i32 1
  %count = load <2 x i16>, ptr %second
  %left = shl <2 x i16> %value, %count
  %right = lshr <2 x i16> %value, %count
  %signed = ashr <2 x i16> %value, %count
  %a = getelementptr i32, ptr %words, i32 2
  %b = getelementptr i32, ptr %words, i32 3
  %c = getelementptr i32, ptr %words, i32 4
  store <2 x i16> %left, ptr %a
  store <2 x i16> %right, ptr %b
  store <2 x i16> %signed, ptr %c
  ret void
}
