; What the other files share. Every kernel takes one buffer: word 0 is the data, and locks and
; flags start at byte 256, in lines of their own.

target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare void @llvm.amdgcn.s.sleep(i32)
declare void @llvm.amdgcn.s.barrier()
declare i64 @llvm.readsteadycounter()
declare void @llvm.trap()

define internal i32 @thread() alwaysinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %id
}

define internal i32 @group() alwaysinline {
  %id = call i32 @llvm.amdgcn.workgroup.id.x()
  ret i32 %id
}

define internal i32 @groups() alwaysinline {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %count = load i32, ptr addrspace(4) %hidden
  ret i32 %count
}

define internal ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %index) alwaysinline {
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %index
  ret ptr addrspace(1) %at
}

; The data, at an address that seems to differ between lanes, so that it gets a vector load.
define internal ptr addrspace(1) @data(ptr addrspace(1) %p) alwaysinline {
  %zero = call i32 asm "v_mov_b32 $0, 0", "=v"()
  %at = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %zero)
  ret ptr addrspace(1) %at
}

define internal ptr addrspace(1) @flag(ptr addrspace(1) %p) alwaysinline {
  %at = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 64)
  ret ptr addrspace(1) %at
}

define internal void @increment(ptr addrspace(1) %p) alwaysinline {
  %at = call ptr addrspace(1) @data(ptr addrspace(1) %p)
  %old = load i32, ptr addrspace(1) %at
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(1) %at
  ret void
}

; Copies the data to word 128 + index.
define internal void @copy_out(ptr addrspace(1) %p, i32 %index) alwaysinline {
  %at = call ptr addrspace(1) @data(ptr addrspace(1) %p)
  %value = load i32, ptr addrspace(1) %at
  %slot = add i32 %index, 128
  %out = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %slot)
  store i32 %value, ptr addrspace(1) %out
  ret void
}

define internal void @sync_threads() alwaysinline convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

; Waits, with no ordering, until the word is at least `goal`. Like a real lock, it counts its polls.
define internal void @await(ptr addrspace(1) %at, i32 %goal) alwaysinline {
entry:
  br label %poll
poll:
  %polls = phi i32 [0, %entry], [%more, %sleep]
  %seen = load atomic i32, ptr addrspace(1) %at syncscope("agent") monotonic, align 4
  %ready = icmp uge i32 %seen, %goal
  br i1 %ready, label %done, label %sleep
sleep:
  %more = add i32 %polls, 1
  call void asm sideeffect "", "v"(i32 %more)
  call void @llvm.amdgcn.s.sleep(i32 2)
  br label %poll
done:
  ret void
}

; Takes a compare-and-swap lock, with no ordering.
define internal void @spin(ptr addrspace(1) %lock) alwaysinline {
entry:
  br label %try
try:
  %result = cmpxchg ptr addrspace(1) %lock, i32 0, i32 1 syncscope("agent") monotonic monotonic
  %won = extractvalue {i32, i1} %result, 1
  br i1 %won, label %done, label %sleep
sleep:
  call void @llvm.amdgcn.s.sleep(i32 2)
  br label %try
done:
  ret void
}

define internal void @set(ptr addrspace(1) %at, i32 %value) alwaysinline {
  store atomic i32 %value, ptr addrspace(1) %at syncscope("agent") monotonic, align 4
  ret void
}

define internal i32 @count(ptr addrspace(1) %at) alwaysinline {
  %old = atomicrmw add ptr addrspace(1) %at, i32 1 syncscope("agent") monotonic
  ret i32 %old
}
