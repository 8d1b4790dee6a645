//! Intrinsics that are misused, or that the target lacks.

use crate::spelling::caller;
use crate::{compile, try_compile};

fn refused(target: &str, call: &str, message: &str) {
    let error = try_compile(&caller(call), target).expect_err(call);
    assert_eq!(error.message, message);
    assert_eq!(error.location.map(|location| location.line), Some(2), "{call}");
}

#[test]
fn names_types_and_constants() {
    refused(
        "sm_90",
        "i32 prmt.f5e(i32, i32, i32)",
        "the intrinsic `llvm.nvvm.prmt.f5e` is unknown or not supported",
    );
    refused(
        "sm_90",
        "i32 fns(i32)",
        "`llvm.nvvm.fns` cannot have the type `i32 (i32)`: it needs `i32 (i32, i32, i32)`",
    );
    refused(
        "sm_90",
        "void mbarrier.inval.shared(p1)",
        "`llvm.nvvm.mbarrier.inval.shared` cannot have the type `void (ptr addrspace(1))`: \
         it needs `void (ptr addrspace(3))`",
    );
    refused(
        "sm_90",
        "void cp.async.wait.group(i32)",
        "argument 1 of `llvm.nvvm.cp.async.wait.group` must be a constant",
    );
    refused(
        "sm_90a",
        "void setmaxnreg.inc.sync.aligned.u32(i32 100)",
        "argument 1 of `llvm.nvvm.setmaxnreg.inc.sync.aligned.u32` must be a constant multiple \
         of 8 from 24 to 256",
    );
    refused(
        "sm_100a",
        "void tcgen05.mma.shared(p6, i64, i64, i32, i1, i32 0, i32 3, i32 0)",
        "argument 7 of `llvm.nvvm.tcgen05.mma.shared` must be a constant from 1 to 2",
    );
}

#[test]
fn targets_and_versions() {
    let elect = "{i32, i1} elect.sync(i32)";
    refused("sm_89", elect, "`elect.sync` needs sm_90 or later");
    refused("sm_90 7.8", elect, "`elect.sync` needs PTX 8.0 or later");
    refused("sm_80", "i32 read.ptx.sreg.clusterid.x()", "`%clusterid.x` needs sm_90 or later");
    for target in ["sm_90", "sm_100a"] {
        let call = "void wgmma.fence.sync.aligned()";
        refused(target, call, "`wgmma.fence.sync.aligned` needs sm_90a");
    }
    for target in ["sm_100", "sm_120a"] {
        let message = "`tcgen05.wait::ld.sync.aligned` needs sm_100f or sm_110f";
        refused(target, "void tcgen05.wait.ld()", message);
    }
    refused("sm_80", "i1 vote.any(i1)", "`vote.any.pred` needs a PTX version before 6.4");
}

#[test]
fn the_version_is_the_lowest_that_serves() {
    let fp8 = "i16 ff.to.e5m2x2.rn(float, float)";
    for (target, call, version) in [
        ("sm_90", "void fence.sc.cluster()", "7.8"),
        ("sm_90", "void fence.proxy.async()", "8.0"),
        ("sm_90", fp8, "7.8"),
        ("sm_89", fp8, "8.1"),
    ] {
        assert!(
            compile(&caller(call), target).contains(&format!(".version {version}\n")),
            "{call}"
        );
    }
}

#[test]
fn a_branch_for_another_target_needs_nothing() {
    let text = r#"@arch = private constant [12 x i8] c"__CUDA_ARCH\00"
        define void @f() {
          %arch = call i32 @llvm.nvvm.reflect(ptr @arch)
          %new = icmp uge i32 %arch, 900
          br i1 %new, label %fence, label %done
        fence:
          call void @llvm.nvvm.fence.sc.cluster()
          br label %done
        done:
          ret void
        }"#;
    assert!(compile(text, "sm_90").contains("fence.sc.cluster"));
    assert!(!compile(text, "sm_80").contains("fence.sc.cluster"));
}
