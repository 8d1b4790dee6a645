; Each constraint of inline PTX, ties that cross, an output written before an input is read, and
; a variable that `module asm` declares.
; expect: 3 65535 1082130432 2 1 12 1 4294967289 6 5 9 99
module asm ".global .u32 from_module = 99;"

define ptx_kernel void @k(ptr %out, i32 %one) {
entry:
  %two = add i32 %one, 1
  %r0 = call i32 asm "add.s32 $0, $1, $2;", "=r,r,n"(i32 %one, i32 2)
  %short = trunc i32 %one to i16
  %minus = call i16 asm "neg.s16 $0, $1;", "=h,h"(i16 %short)
  %r1 = zext i16 %minus to i32
  %four = call float asm "{ .reg .f64 t; add.f64 t, $1, $1; cvt.rn.f32.f64 $0, t; }", "=f,d"(double 2.0)
  %r2 = bitcast float %four to i32
  %crossed = call { i32, i32 } asm "// $0 $1", "=r,=r,1,0"(i32 %one, i32 %two)
  %r3 = extractvalue { i32, i32 } %crossed, 0
  %r4 = extractvalue { i32, i32 } %crossed, 1
  br label %loop
loop:
  %x = phi i32 [ %r0, %entry ], [ %r5, %loop ]
  %r5 = call i32 asm "mov.b32 $0, 0;\0A\09add.s32 $0, $0, $1;\0A\09add.s32 $0, $0, $1;", "=&r,r"(i32 %x)
  %again = icmp ult i32 %r5, 10
  br i1 %again, label %loop, label %rest
rest:
  %flipped = call i1 asm "not.pred $0, $1;", "=b,b"(i1 %again)
  %r6 = zext i1 %flipped to i32
  %byte = call i8 asm "sub.s16 $0, $1, 8;", "=c,c"(i8 1)
  %r7 = sext i8 %byte to i32
  %wide = call i128 asm "{ .reg .b64 a, b; mov.b128 {a, b}, $1; mov.b128 $0, {b, a}; }", "=q,q"(i128 110680464442257309701)
  %r8 = trunc i128 %wide to i32
  %upper = lshr i128 %wide, 64
  %r9 = trunc i128 %upper to i32
  %pair = call <2 x i32> asm "shr.u64 $0, $1, 32;", "=l,l"(<2 x i32> <i32 8, i32 9>)
  %r10 = extractelement <2 x i32> %pair, i32 0
  %r11 = call i32 asm sideeffect "bra.uni $$L${:uid};\0A$$L${:uid}: ld.global.u32 $0, [from_module];", "=r"()
  %a = insertvalue [12 x i32] poison, i32 %r0, 0
  %b = insertvalue [12 x i32] %a, i32 %r1, 1
  %c = insertvalue [12 x i32] %b, i32 %r2, 2
  %d = insertvalue [12 x i32] %c, i32 %r3, 3
  %e = insertvalue [12 x i32] %d, i32 %r4, 4
  %f = insertvalue [12 x i32] %e, i32 %r5, 5
  %g = insertvalue [12 x i32] %f, i32 %r6, 6
  %h = insertvalue [12 x i32] %g, i32 %r7, 7
  %i = insertvalue [12 x i32] %h, i32 %r8, 8
  %j = insertvalue [12 x i32] %i, i32 %r9, 9
  %l = insertvalue [12 x i32] %j, i32 %r10, 10
  %all = insertvalue [12 x i32] %l, i32 %r11, 11
  store [12 x i32] %all, ptr %out
  ret void
}
