; Copies the data to word 128.
define amdgpu_kernel void @read_data(ptr addrspace(1) %p) {
  call void @copy_out(ptr addrspace(1) %p, i32 0)
  ret void
}

; Adds 1 to the data with an atomic.
define amdgpu_kernel void @count_data(ptr addrspace(1) %p) {
  call i32 @count(ptr addrspace(1) %p)
  ret void
}

; Releases, and sets the flag.
define amdgpu_kernel void @send(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  fence syncscope("agent") release
  call i32 @count(ptr addrspace(1) %flag)
  ret void
}

; Waits for the flag, acquires, and copies the data to word 128.
define amdgpu_kernel void @receive(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @await(ptr addrspace(1) %flag, i32 1)
  fence syncscope("agent") acquire
  call void @copy_out(ptr addrspace(1) %p, i32 0)
  ret void
}

; Only waits for the flag.
define amdgpu_kernel void @await_flag(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @await(ptr addrspace(1) %flag, i32 1)
  ret void
}

; Adds 1 to the data, releases, and sets the flag.
define amdgpu_kernel void @increment_and_send(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @increment(ptr addrspace(1) %p)
  fence syncscope("agent") release
  call i32 @count(ptr addrspace(1) %flag)
  ret void
}

define internal void @spin_for_system(ptr addrspace(1) %lock) alwaysinline {
entry:
  br label %try
try:
  %result = cmpxchg ptr addrspace(1) %lock, i32 0, i32 1 monotonic monotonic
  %won = extractvalue {i32, i1} %result, 1
  br i1 %won, label %done, label %sleep
sleep:
  call void @llvm.amdgcn.s.sleep(i32 2)
  br label %try
done:
  ret void
}

; Each thread adds 1 under a lock of system scope.
define amdgpu_kernel void @system_lock(ptr addrspace(1) %p) {
  %lock = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin_for_system(ptr addrspace(1) %lock)
  fence acquire
  call void @increment(ptr addrspace(1) %p)
  fence release
  atomicrmw xchg ptr addrspace(1) %lock, i32 0 monotonic
  ret void
}

; The same, with one fence of agent scope.
define amdgpu_kernel void @system_lock_with_agent_acquire(ptr addrspace(1) %p) {
  %lock = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin_for_system(ptr addrspace(1) %lock)
  fence syncscope("agent") acquire
  call void @increment(ptr addrspace(1) %p)
  fence release
  atomicrmw xchg ptr addrspace(1) %lock, i32 0 monotonic
  ret void
}

define amdgpu_kernel void @system_lock_with_agent_release(ptr addrspace(1) %p) {
  %lock = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin_for_system(ptr addrspace(1) %lock)
  fence acquire
  call void @increment(ptr addrspace(1) %p)
  fence syncscope("agent") release
  atomicrmw xchg ptr addrspace(1) %lock, i32 0 monotonic
  ret void
}
