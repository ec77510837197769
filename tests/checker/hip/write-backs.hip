// Releases that are missing or too narrow around `volatile` data. Only the lack of a write-back shows them.
// targets: gfx942 gfx950
// expect lost_write: narrow_lock 2x1 buf:64
// expect lost_write: narrow_unlock 2x1 buf:64
// expect lost_write: bare_unlock 2x1 buf:64
// expect stale_read, marked: narrow_release 2x1 buf:64
#include "scopes.h"

KERNEL narrow_lock(volatile u32 *data) { with_lock<WORKGROUP, WORKGROUP>([=] { *data = GROUP; }); }
KERNEL narrow_unlock(volatile u32 *data) { with_lock<AGENT, WORKGROUP>([=] { *data = GROUP; }); }
KERNEL bare_unlock(volatile u32 *data) { with_lock<AGENT, NO_FENCE>([=] { *data = GROUP; }); }
KERNEL narrow_release(volatile u32 *data) { pass<WORKGROUP>(data); }
