; What takes the place of Python's memory on a 32-bit core. The arena has four fields: the list of
; arrays in use, the list of free blocks, and the two ends of the heap that has not been used.
; A block starts with an array's header, whose third word is the block's size.

; Return the first free block that is large enough, or else a new one. Its size is a power of two,
; so that arrays which grow a little at a time can use it again.
define internal ptr @acquire(ptr %arena, i32 %size) nounwind {
entry:
  %free = getelementptr ptr, ptr %arena, i32 1
  br label %walk
walk:
  %link = phi ptr [%free, %entry], [%block, %inspect]
  %block = load ptr, ptr %link
  %finished = icmp eq ptr %block, null
  br i1 %finished, label %round, label %inspect
inspect:
  %field = getelementptr i32, ptr %block, i32 2
  %room = load i32, ptr %field
  %fits = icmp uge i32 %room, %size
  br i1 %fits, label %reuse, label %walk
reuse:
  %next = load ptr, ptr %block
  store ptr %next, ptr %link
  ret ptr %block
round:
  %rounded = phi i32 [32, %walk], [%twice, %round]
  %twice = shl i32 %rounded, 1
  %small = icmp ult i32 %rounded, %size
  br i1 %small, label %round, label %grow
grow:
  %start = getelementptr ptr, ptr %arena, i32 2
  %end = getelementptr ptr, ptr %arena, i32 3
  %new = load ptr, ptr %start
  %limit = load ptr, ptr %end
  %rest = getelementptr i8, ptr %new, i32 %rounded
  %full = icmp ugt ptr %rest, %limit
  br i1 %full, label %exhausted, label %made
exhausted:
  call void @llvm.trap()
  unreachable
made:
  store ptr %rest, ptr %start
  %owner = getelementptr ptr, ptr %new, i32 1
  store ptr %new, ptr %owner
  %length = getelementptr i32, ptr %new, i32 2
  store i32 %rounded, ptr %length
  ret ptr %new
}

define internal void @release(ptr %arena, ptr %block) nounwind {
  %free = getelementptr ptr, ptr %arena, i32 1
  %next = load ptr, ptr %free
  store ptr %next, ptr %block
  store ptr %block, ptr %free
  ret void
}
