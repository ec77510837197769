; Odd lanes wait for a flag that even lanes set.
define amdgpu_kernel void @other_arm(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %t = call i32 @thread()
  %odd = trunc i32 %t to i1
  br i1 %odd, label %wait, label %later
wait:
  call void @await(ptr addrspace(1) %flag, i32 1)
  br label %later
later:
  %id = call i32 asm sideeffect "", "=v,0"(i32 %t)
  %waited = trunc i32 %id to i1
  br i1 %waited, label %done, label %signal
signal:
  call void @set(ptr addrspace(1) %flag, i32 1)
  br label %done
done:
  ret void
}

; Thread 0 of each of two workgroups sets its flag once the other's is set.
define amdgpu_kernel void @crossed_flags(ptr addrspace(1) %p) {
entry:
  %t = call i32 @thread()
  %first = icmp eq i32 %t, 0
  br i1 %first, label %wait, label %done
wait:
  %g = call i32 @group()
  %other = xor i32 %g, 1
  %mine = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %g)
  %theirs = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %other)
  call void @await(ptr addrspace(1) %theirs, i32 1)
  call void @set(ptr addrspace(1) %mine, i32 1)
  br label %done
done:
  ret void
}

; Threads from 64 on wait for a flag that is set only after the barrier.
define amdgpu_kernel void @flag_behind_barrier(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %t = call i32 @thread()
  %early = icmp ult i32 %t, 64
  br i1 %early, label %barrier, label %wait
wait:
  call void @await(ptr addrspace(1) %flag, i32 1)
  br label %barrier
barrier:
  call void @sync_threads()
  call void @set(ptr addrspace(1) %flag, i32 1)
  ret void
}

; Only threads from 64 on reach the barrier. The others end.
define amdgpu_kernel void @early_exit(ptr addrspace(1) %p) {
entry:
  %t = call i32 @thread()
  %early = icmp ult i32 %t, 64
  br i1 %early, label %done, label %barrier
barrier:
  call void @sync_threads()
  call i32 @count(ptr addrspace(1) %p)
  br label %done
done:
  ret void
}

; Waits for the flag, then adds 1.
define amdgpu_kernel void @wait_for_flag(ptr addrspace(1) %p) {
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call void @await(ptr addrspace(1) %flag, i32 1)
  call i32 @count(ptr addrspace(1) %p)
  ret void
}

; Waits for the flag for `limit` ticks of the clock.
define amdgpu_kernel void @wait_until_deadline(ptr addrspace(1) %p, i64 %limit) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %start = call i64 @llvm.readsteadycounter()
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %next = add i64 %i, 1
  %seen = load atomic i32, ptr addrspace(1) %flag syncscope("agent") monotonic, align 4
  call void @llvm.amdgcn.s.sleep(i32 2)
  %unset = icmp eq i32 %seen, 0
  %now = call i64 @llvm.readsteadycounter()
  %waited = sub i64 %now, %start
  %early = icmp ult i64 %waited, %limit
  %again = and i1 %unset, %early
  br i1 %again, label %loop, label %done
done:
  call void @set(ptr addrspace(1) %p, i32 1)
  ret void
}

; Waits for the flag for `limit` polls.
define amdgpu_kernel void @wait_for_some_polls(ptr addrspace(1) %p, i64 %limit) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %next = add i64 %i, 1
  %seen = load atomic i32, ptr addrspace(1) %flag syncscope("agent") monotonic, align 4
  call void @llvm.amdgcn.s.sleep(i32 2)
  %unset = icmp eq i32 %seen, 0
  %early = icmp ult i64 %next, %limit
  %again = and i1 %unset, %early
  br i1 %again, label %loop, label %done
done:
  call void @set(ptr addrspace(1) %p, i32 1)
  ret void
}

; Workgroup 0 reads one word `limit` times, while the others wait for it.
define amdgpu_kernel void @compute_then_signal(ptr addrspace(1) %p, i64 %limit) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %g = call i32 @group()
  %first = icmp eq i32 %g, 0
  br i1 %first, label %loop, label %wait
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %at = call ptr addrspace(1) @data(ptr addrspace(1) %p)
  %input = load i32, ptr addrspace(1) %at
  call void asm sideeffect "", "v,~{memory}"(i32 %input)
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %limit
  br i1 %again, label %loop, label %signal
signal:
  call void @set(ptr addrspace(1) %flag, i32 1)
  br label %wait
wait:
  call void @await(ptr addrspace(1) %flag, i32 1)
  ret void
}

; Adds 1, `limit` times.
define amdgpu_kernel void @livelock(ptr addrspace(1) %p, i64 %limit) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %next = add i64 %i, 1
  call i32 @count(ptr addrspace(1) %p)
  %again = icmp ne i64 %next, %limit
  br i1 %again, label %loop, label %done
done:
  call void @set(ptr addrspace(1) %p, i32 1)
  ret void
}

; Stores a word `limit` bytes into the buffer.
define amdgpu_kernel void @store_at(ptr addrspace(1) %p, i64 %limit) {
  %at = getelementptr i8, ptr addrspace(1) %p, i64 %limit
  store i32 1, ptr addrspace(1) %at, align 1
  ret void
}

; Stores 7 and traps.
define amdgpu_kernel void @trap(ptr addrspace(1) %p) {
  store i32 7, ptr addrspace(1) %p
  call void @llvm.trap()
  ret void
}

; Each workgroup sets its own word, then waits for that of the workgroup `distance` further on.
define amdgpu_kernel void @wait_for_later_workgroup(ptr addrspace(1) %p, i64 %distance) {
entry:
  %g = call i32 @group()
  %mine = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %g)
  call void @set(ptr addrspace(1) %mine, i32 1)
  %step = trunc i64 %distance to i32
  %later = add i32 %g, %step
  %all = call i32 @groups()
  %exists = icmp ult i32 %later, %all
  br i1 %exists, label %wait, label %done
wait:
  %theirs = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %later)
  call void @await(ptr addrspace(1) %theirs, i32 1)
  br label %done
done:
  ret void
}

; Waits for the flag as a whole workgroup, with a barrier in each round.
define amdgpu_kernel void @poll_with_barriers(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  br label %loop
loop:
  %polls = phi i32 [0, %entry], [%more, %loop]
  %more = add i32 %polls, 1
  call void asm sideeffect "", "v"(i32 %more)
  %seen = load atomic i32, ptr addrspace(1) %flag syncscope("agent") monotonic, align 4
  call void @sync_threads()
  %again = icmp eq i32 %seen, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}
