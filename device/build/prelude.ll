; The operations that have one spelling. ir.rs appends those that have many.

target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

attributes #0 = { alwaysinline nounwind }

; Hidden kernel arguments, as code objects v5 and v6 lay them out.
define hidden i32 @wavelock_grid_dim(i32 %axis) #0 {
  %args = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr inbounds i32, ptr addrspace(4) %args, i32 %axis
  %count = load i32, ptr addrspace(4) %at, align 4, !invariant.load !{}
  ret i32 %count
}

define hidden i32 @wavelock_workgroup_dim(i32 %axis) #0 {
  %args = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %sizes = getelementptr inbounds i8, ptr addrspace(4) %args, i32 12
  %at = getelementptr inbounds i16, ptr addrspace(4) %sizes, i32 %axis
  %size = load i16, ptr addrspace(4) %at, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}
  %wide = zext i16 %size to i32
  ret i32 %wide
}

define hidden i64 @wavelock_dispatch_packet() #0 {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %address = ptrtoint ptr addrspace(4) %packet to i64
  ret i64 %address
}

define hidden i64 @wavelock_steady_clock() #0 {
  %ticks = call i64 @llvm.readsteadycounter()
  ret i64 %ticks
}

define hidden zeroext i1 @wavelock_is_private(ptr %at) #0 {
  %private = call i1 @llvm.amdgcn.is.private(ptr %at)
  ret i1 %private
}

define hidden zeroext i1 @wavelock_is_shared(ptr %at) #0 {
  %shared = call i1 @llvm.amdgcn.is.shared(ptr %at)
  ret i1 %shared
}

; The LDS that the host sizes at launch. It follows the variables, and is aligned to MAX_LDS_ALIGN.
@wavelock.lds.at_launch = external hidden addrspace(3) global [0 x i8], align 256

define hidden ptr @wavelock_launch_lds() #0 {
  ret ptr addrspacecast (ptr addrspace(3) @wavelock.lds.at_launch to ptr)
}

; A word with padding in it becomes a number, which core::arch's functions can be given.
define hidden i32 @wavelock_freeze(i32 %word) #0 {
  %frozen = freeze i32 %word
  ret i32 %frozen
}

; LLVM must believe that this returns. It would move a block that does not behind the enclosing
; loops, where it runs only once the wave's other lanes have stopped spinning.
define hidden void @wavelock_end_wave() #0 {
  call void asm sideeffect "s_endpgm", "~{memory}"() cold
  ret void
}

