@tile = internal addrspace(3) global [256 x i32] poison
@ready = internal addrspace(3) global i32 poison

; 128 threads reverse their ids through LDS.
define amdgpu_kernel void @reverse_in_lds(ptr addrspace(1) %p) {
  %t = call i32 @thread()
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  store i32 %t, ptr addrspace(3) %mine
  call void @sync_threads()
  %mirror = sub i32 127, %t
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %value = load i32, ptr addrspace(3) %theirs
  %out = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %t)
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; The same, with a fence but no barrier.
define amdgpu_kernel void @reverse_without_barrier(ptr addrspace(1) %p) {
  %t = call i32 @thread()
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  store i32 %t, ptr addrspace(3) %mine
  fence syncscope("workgroup") acq_rel
  %mirror = sub i32 127, %t
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %value = load i32, ptr addrspace(3) %theirs
  %out = call ptr addrspace(1) @word(ptr addrspace(1) %p, i32 %t)
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; Reads LDS that nothing has written.
define amdgpu_kernel void @read_fresh_lds(ptr addrspace(1) %p) {
  %value = load volatile i32, ptr addrspace(3) @ready
  store i32 %value, ptr addrspace(1) %p
  ret void
}

; Multiplies by four as LLVM may: it shifts a pair whose low word is garbage, and masks the result.
define internal void @shift_in_garbage(ptr addrspace(1) %p, i32 %mask) alwaysinline {
  %garbage = load volatile i32, ptr addrspace(3) @ready
  %low = insertelement <2 x i32> <i32 0, i32 5>, i32 %garbage, i32 0
  %pair = call <2 x i32> asm "v_lshrrev_b64 $0, 30, $1", "=v,v"(<2 x i32> %low)
  %shifted = extractelement <2 x i32> %pair, i32 0
  %value = call i32 asm "v_and_b32 $0, $1, $2", "=v,s,v"(i32 %mask, i32 %shifted)
  call void @copy_out(ptr addrspace(1) %p, i32 %value)
  ret void
}

define amdgpu_kernel void @mask_all_garbage(ptr addrspace(1) %p) {
  call void @shift_in_garbage(ptr addrspace(1) %p, i32 -4)
  ret void
}

define amdgpu_kernel void @mask_some_garbage(ptr addrspace(1) %p) {
  call void @shift_in_garbage(ptr addrspace(1) %p, i32 -2)
  ret void
}

; Thread 0 sends 42 to thread 64, with a flag in LDS.
define amdgpu_kernel void @message_by_lds_flag(ptr addrspace(1) %p) {
entry:
  %t = call i32 @thread()
  %first = icmp eq i32 %t, 0
  br i1 %first, label %clear, label %start
clear:
  store i32 0, ptr addrspace(3) @ready
  br label %start
start:
  call void @sync_threads()
  switch i32 %t, label %done [i32 0, label %send  i32 64, label %poll]
send:
  store i32 42, ptr addrspace(1) %p
  store atomic i32 1, ptr addrspace(3) @ready syncscope("workgroup") release, align 4
  br label %done
poll:
  %seen = load atomic i32, ptr addrspace(3) @ready syncscope("workgroup") monotonic, align 4
  %set = icmp ne i32 %seen, 0
  br i1 %set, label %receive, label %poll
receive:
  fence syncscope("workgroup") acquire
  call void @copy_out(ptr addrspace(1) %p, i32 %seen)
  br label %done
done:
  ret void
}

; The same, with a workgroup-scope flag in global memory.
define amdgpu_kernel void @message_by_workgroup_flag(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %t = call i32 @thread()
  %first = icmp eq i32 %t, 0
  br i1 %first, label %clear, label %start
clear:
  store i32 0, ptr addrspace(1) %flag
  br label %start
start:
  call void @sync_threads()
  switch i32 %t, label %done [i32 0, label %send  i32 64, label %poll]
send:
  store i32 42, ptr addrspace(1) %p
  store atomic i32 1, ptr addrspace(1) %flag syncscope("workgroup") release, align 4
  br label %done
poll:
  %seen = load atomic i32, ptr addrspace(1) %flag syncscope("workgroup") monotonic, align 4
  %set = icmp ne i32 %seen, 0
  br i1 %set, label %receive, label %poll
receive:
  fence syncscope("workgroup") acquire
  call void @copy_out(ptr addrspace(1) %p, i32 %seen)
  br label %done
done:
  ret void
}

; Compiles to a plain load and a compare-and-swap loop.
define amdgpu_kernel void @float_sum(ptr addrspace(1) %p) {
  atomicrmw fadd ptr addrspace(1) %p, float 1.0 monotonic
  ret void
}

; Each workgroup adds 1 to a byte of its own, odd ones with an atomic.
define amdgpu_kernel void @neighbouring_bytes(ptr addrspace(1) %p) {
entry:
  %g = call i32 @group()
  %mine = getelementptr i8, ptr addrspace(1) %p, i32 %g
  %odd = trunc i32 %g to i1
  br i1 %odd, label %atomic, label %plain
atomic:
  atomicrmw add ptr addrspace(1) %mine, i8 1 syncscope("agent") monotonic
  br label %done
plain:
  %old = load i8, ptr addrspace(1) %mine
  %new = add i8 %old, 1
  store i8 %new, ptr addrspace(1) %mine
  br label %done
done:
  ret void
}

; Every workgroup stores its id in one word, atomically.
define amdgpu_kernel void @racing_atomic_stores(ptr addrspace(1) %p) {
  %g = call i32 @group()
  call void @set(ptr addrspace(1) %p, i32 %g)
  ret void
}

; The same, with a plain store.
define amdgpu_kernel void @racing_plain_stores(ptr addrspace(1) %p) {
  %g = call i32 @group()
  store i32 %g, ptr addrspace(1) %p
  ret void
}

; Every thread stores 1 in one word.
define amdgpu_kernel void @same_value_stores(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}

; Every thread adds 1, and each workgroup reads the total after a grid barrier.
define amdgpu_kernel void @grid_barrier(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call i32 @count(ptr addrspace(1) %p)
  fence syncscope("agent") release
  call void @sync_threads()
  %t = call i32 @thread()
  %first = icmp eq i32 %t, 0
  br i1 %first, label %arrive, label %leave
arrive:
  fence syncscope("agent") release
  call i32 @count(ptr addrspace(1) %flag)
  %all = call i32 @groups()
  call void @await(ptr addrspace(1) %flag, i32 %all)
  fence syncscope("agent") acquire
  br label %leave
leave:
  call void @sync_threads()
  %g = call i32 @group()
  br i1 %first, label %read, label %done
read:
  call void @copy_out(ptr addrspace(1) %p, i32 %g)
  br label %done
done:
  ret void
}

; The same, but only thread 0's wave waits for its addition.
define amdgpu_kernel void @grid_barrier_in_flight(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  call i32 @count(ptr addrspace(1) %p)
  call void @sync_threads()
  %t = call i32 @thread()
  %first = icmp eq i32 %t, 0
  br i1 %first, label %arrive, label %leave
arrive:
  fence syncscope("agent") release
  call i32 @count(ptr addrspace(1) %flag)
  %all = call i32 @groups()
  call void @await(ptr addrspace(1) %flag, i32 %all)
  fence syncscope("agent") acquire
  br label %leave
leave:
  call void @sync_threads()
  %g = call i32 @group()
  br i1 %first, label %read, label %done
read:
  call void @copy_out(ptr addrspace(1) %p, i32 %g)
  br label %done
done:
  ret void
}

; Workgroup 0 sends the word that its thread 64 stores, with a release by thread 0 alone.
; Thread 64 goes on to make a release of its own, which may publish its store first.
define amdgpu_kernel void @leader_releases(ptr addrspace(1) %p) {
entry:
  %flag = call ptr addrspace(1) @flag(ptr addrspace(1) %p)
  %t = call i32 @thread()
  %g = call i32 @group()
  %sends = icmp eq i32 %g, 0
  br i1 %sends, label %send, label %receive
send:
  %writes = icmp eq i32 %t, 64
  br i1 %writes, label %write, label %meet
write:
  store i32 42, ptr addrspace(1) %p
  br label %meet
meet:
  call void @sync_threads()
  switch i32 %t, label %done [i32 0, label %release  i32 64, label %other_work]
other_work:
  fence syncscope("agent") release
  br label %done
release:
  fence syncscope("agent") release
  call void @set(ptr addrspace(1) %flag, i32 1)
  br label %done
receive:
  call void @await(ptr addrspace(1) %flag, i32 1)
  fence syncscope("agent") acquire
  call void @copy_out(ptr addrspace(1) %p, i32 %t)
  br label %done
done:
  ret void
}

; Workgroup 1 waits for workgroup 0's flag, and then reads and clears it with plain accesses.
define amdgpu_kernel void @reuse_flag(ptr addrspace(1) %p) {
entry:
  %g = call i32 @group()
  %sends = icmp eq i32 %g, 0
  br i1 %sends, label %send, label %receive
send:
  store atomic i32 5, ptr addrspace(1) %p syncscope("agent") release, align 4
  br label %done
receive:
  call void @await(ptr addrspace(1) %p, i32 1)
  fence syncscope("agent") acquire
  call void @copy_out(ptr addrspace(1) %p, i32 0)
  store i32 0, ptr addrspace(1) %p
  br label %done
done:
  ret void
}

; Workgroup 0 reads the word that workgroup 1 stores.
define amdgpu_kernel void @read_beside_store(ptr addrspace(1) %p) {
entry:
  %g = call i32 @group()
  %reads = icmp eq i32 %g, 0
  br i1 %reads, label %read, label %write
read:
  call void @copy_out(ptr addrspace(1) %p, i32 0)
  br label %done
write:
  store i32 42, ptr addrspace(1) %p
  br label %done
done:
  ret void
}
