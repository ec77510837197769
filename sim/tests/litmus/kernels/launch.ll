@launches = protected addrspace(1) global i32 0
@start = addrspace(1) global i32 40
@pointer = protected addrspace(1) global ptr addrspace(1) @start
@dynamic = external addrspace(3) global [0 x i32]

; Adds 1 to a static in .bss, and to one in .data that it reaches through a relocated pointer.
define amdgpu_kernel void @statics() {
  call i32 @count(ptr addrspace(1) @launches)
  %start = load ptr addrspace(1), ptr addrspace(1) @pointer
  call i32 @count(ptr addrspace(1) %start)
  ret void
}

; Each thread adds 1 to the word whose index has its six ids as base-3 digits.
define amdgpu_kernel void @ids(ptr addrspace(1) %p) {
  %gz = call i32 @llvm.amdgcn.workgroup.id.z()
  %gy = call i32 @llvm.amdgcn.workgroup.id.y()
  %gx = call i32 @group()
  %tz = call i32 @llvm.amdgcn.workitem.id.z()
  %ty = call i32 @llvm.amdgcn.workitem.id.y()
  %tx = call i32 @thread()
  %a = call i32 @append(i32 %gz, i32 %gy)
  %b = call i32 @append(i32 %a, i32 %gx)
  %c = call i32 @append(i32 %b, i32 %tz)
  %d = call i32 @append(i32 %c, i32 %ty)
  %index = call i32 @append(i32 %d, i32 %tx)
  %at = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %index)
  call i32 @count(ptr addrspace(1) %at)
  ret void
}

define internal i32 @append(i32 %digits, i32 %digit) alwaysinline {
  %shifted = mul i32 %digits, 3
  %sum = add i32 %shifted, %digit
  ret i32 %sum
}

; Stores its dispatch id, the threads along x, and the address of its packet.
define amdgpu_kernel void @dispatch(ptr addrspace(1) %p) {
  %id = call i64 @llvm.amdgcn.dispatch.id()
  %low = trunc i64 %id to i32
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %field = getelementptr i8, ptr addrspace(4) %packet, i32 12
  %threads = load i32, ptr addrspace(4) %field
  %address = ptrtoint ptr addrspace(4) %packet to i64
  %second = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 1)
  %third = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 2)
  store i32 %low, ptr addrspace(1) %p
  store i32 %threads, ptr addrspace(1) %second
  store i64 %address, ptr addrspace(1) %third
  ret void
}

; Sets the flag that `wait_for_flag` waits for.
define amdgpu_kernel void @set_flag(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @set(ptr addrspace(1) %flag, i32 1)
  ret void
}

; Each thread writes its own word of dynamic LDS.
define amdgpu_kernel void @fill_dynamic_lds(ptr addrspace(1) %p) {
  %t = call i32 @thread()
  %at = getelementptr i32, ptr addrspace(3) @dynamic, i32 %t
  store volatile i32 %t, ptr addrspace(3) %at
  ret void
}

; An atomic that PCIe does not carry, which the metadata tells the compiler not to expand.
define amdgpu_kernel void @native_or(ptr addrspace(1) %p) {
  atomicrmw or ptr addrspace(1) %p, i32 6 syncscope("agent") monotonic, !amdgpu.no.remote.memory !{}, !amdgpu.no.fine.grained.memory !{}
  ret void
}

; Recurses `depth` times with 256 bytes of locals in each frame, and stores `depth`.
define amdgpu_kernel void @recurse(ptr addrspace(1) %p, i32 %depth) {
  %reached = call i32 @descend(i32 %depth)
  store i32 %reached, ptr addrspace(1) %p
  ret void
}

define internal i32 @descend(i32 %left) noinline {
  %locals = alloca [64 x i32], addrspace(5)
  %index = and i32 %left, 63
  %at = getelementptr i32, ptr addrspace(5) %locals, i32 %index
  store volatile i32 1, ptr addrspace(5) %at
  %done = icmp eq i32 %left, 0
  br i1 %done, label %bottom, label %deeper
deeper:
  %less = sub i32 %left, 1
  %below = call i32 @descend(i32 %less)
  %one = load volatile i32, ptr addrspace(5) %at
  %sum = add i32 %below, %one
  ret i32 %sum
bottom:
  ret i32 0
}

; A trap without the sequence that `llvm.trap` puts after it. Stores 7 if it goes on.
define amdgpu_kernel void @bare_trap(ptr addrspace(1) %p) {
  call void asm sideeffect "s_trap 2", "~{memory}"()
  store i32 7, ptr addrspace(1) %p
  ret void
}
