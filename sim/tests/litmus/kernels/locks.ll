; Each thread adds 1 under a compare-and-swap lock.
define amdgpu_kernel void @spin_lock(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin(ptr addrspace(1) %flag)
  fence syncscope("agent") acquire
  call void @increment(ptr addrspace(1) %p)
  fence syncscope("agent") release
  call void @set(ptr addrspace(1) %flag, i32 0)
  ret void
}

; The same, with fences that are too narrow or that emit nothing.
define amdgpu_kernel void @no_acquire(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin(ptr addrspace(1) %flag)
  fence syncscope("singlethread") acquire
  call void @increment(ptr addrspace(1) %p)
  fence syncscope("agent") release
  call void @set(ptr addrspace(1) %flag, i32 0)
  ret void
}

define amdgpu_kernel void @no_release(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin(ptr addrspace(1) %flag)
  fence syncscope("agent") acquire
  call void @increment(ptr addrspace(1) %p)
  fence syncscope("singlethread") release
  call void @set(ptr addrspace(1) %flag, i32 0)
  ret void
}

define amdgpu_kernel void @narrow_scope(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin(ptr addrspace(1) %flag)
  fence syncscope("workgroup") acquire
  call void @increment(ptr addrspace(1) %p)
  fence syncscope("workgroup") release
  call void @set(ptr addrspace(1) %flag, i32 0)
  ret void
}

; The same, with no lock at all.
define amdgpu_kernel void @no_lock(ptr addrspace(1) %p) {
  call void @increment(ptr addrspace(1) %p)
  ret void
}

; Each thread adds 1 under a ticket lock.
define amdgpu_kernel void @ticket_lock(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %serving = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 128)
  %ticket = call i32 @count(ptr addrspace(1) %flag)
  call void @await(ptr addrspace(1) %serving, i32 %ticket)
  fence syncscope("agent") acquire
  call void @increment(ptr addrspace(1) %p)
  fence syncscope("agent") release
  call i32 @count(ptr addrspace(1) %serving)
  ret void
}

; A correct lock, but the data is read through the scalar cache.
define amdgpu_kernel void @scalar_read(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @spin(ptr addrspace(1) %flag)
  fence syncscope("agent") acquire
  %old = call i32 asm sideeffect "s_load_dword $0, $1, 0\0As_waitcnt lgkmcnt(0)", "=s,s"(ptr addrspace(1) %p)
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(1) %p
  fence syncscope("agent") release
  call void @set(ptr addrspace(1) %flag, i32 0)
  ret void
}

; Thread 0 locks for 128 threads. All read the data, and the last adds 1.
define amdgpu_kernel void @leader_locks(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %t = call i32 @thread()
  %first = icmp eq i32 %t, 0
  br i1 %first, label %lock, label %enter
lock:
  call void @spin(ptr addrspace(1) %flag)
  fence syncscope("agent") acquire
  br label %enter
enter:
  call void @sync_threads()
  call void @copy_out(ptr addrspace(1) %p, i32 %t)
  call void @sync_threads()
  %last = icmp eq i32 %t, 127
  br i1 %last, label %add, label %leave
add:
  call void @increment(ptr addrspace(1) %p)
  br label %leave
leave:
  call void @sync_threads()
  br i1 %first, label %unlock, label %done
unlock:
  fence syncscope("agent") release
  call void @set(ptr addrspace(1) %flag, i32 0)
  br label %done
done:
  ret void
}

; The same, but the barrier that lets the others in has no fences.
define amdgpu_kernel void @only_leader_acquires(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %t = call i32 @thread()
  %first = icmp eq i32 %t, 0
  br i1 %first, label %lock, label %enter
lock:
  call void @spin(ptr addrspace(1) %flag)
  fence syncscope("agent") acquire
  br label %enter
enter:
  call void @llvm.amdgcn.s.barrier()
  call void @copy_out(ptr addrspace(1) %p, i32 %t)
  call void @sync_threads()
  %last = icmp eq i32 %t, 127
  br i1 %last, label %add, label %leave
add:
  call void @increment(ptr addrspace(1) %p)
  br label %leave
leave:
  call void @sync_threads()
  br i1 %first, label %unlock, label %done
unlock:
  fence syncscope("agent") release
  call void @set(ptr addrspace(1) %flag, i32 0)
  br label %done
done:
  ret void
}

; Lane 0 of every 64 threads takes each of seven locks, and adds 1 to its counter.
define amdgpu_kernel void @many_locks(ptr addrspace(1) %p) {
entry:
  %t = call i32 @thread()
  %g = call i32 @group()
  %lane = and i32 %t, 63
  %leads = icmp eq i32 %lane, 0
  %start = add i32 %t, %g
  br i1 %leads, label %turn, label %done
turn:
  %i = phi i32 [0, %entry], [%next, %turn]
  %pick = add i32 %start, %i
  %index = urem i32 %pick, 7
  %counter = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %index)
  %lock = call ptr addrspace(1) @flag(ptr addrspace(1) %counter)
  call void @spin(ptr addrspace(1) %lock)
  fence syncscope("agent") acquire
  call void @increment(ptr addrspace(1) %counter)
  fence syncscope("agent") release
  call void @set(ptr addrspace(1) %lock, i32 0)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 7
  br i1 %again, label %turn, label %done
done:
  ret void
}
