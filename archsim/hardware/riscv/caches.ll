; The caches, and the stores that wait for the memory. A name after a dollar is a figure of the core.
; The clock stands at the end of the block under way, and an instruction issues `early` cycles
; before that. A `counter` is the address of an event's count.

%State = type {
  i64,  ; 0: the address at which the run gave up, or 0
  i64,  ; 1: the most trips of a loop
  i64,  ; 2: the clock
  i64,  ; 3: when the memory finishes the last store
  i64,  ; 4: when that store issued
  i32,  ; 5: its address
  i32,  ; 6: the distance by which this node's copy of the code is moved
  i32,  ; 7: the sets of the instruction cache, less 1
  i32   ; 8: those of the data cache
}

define internal void @add(ptr %place, i64 %amount) alwaysinline nounwind {
  %old = load i64, ptr %place
  %new = add i64 %old, %amount
  store i64 %new, ptr %place
  ret void
}

; Count an event so many times, and move the clock on by its cycles.
define internal void @delay(ptr %state, ptr %counter, i64 %times, i64 %each) alwaysinline nounwind {
  call void @add(ptr %counter, i64 %times)
  %clock = getelementptr %State, ptr %state, i32 0, i32 2
  %cycles = mul i64 %times, %each
  call void @add(ptr %clock, i64 %cycles)
  ret void
}

; Return the cycles from an instruction's issue to a time in the state, which may be past.
define internal i64 @until(ptr %state, ptr %field, i64 %early) alwaysinline nounwind {
  %time = load i64, ptr %field
  %place = getelementptr %State, ptr %state, i32 0, i32 2
  %clock = load i64, ptr %place
  %now = sub i64 %clock, %early
  %cycles = sub i64 %time, %now
  ret i64 %cycles
}

; Move a line to the front of its set, and say whether it had to be fetched.
define internal i1 @is_missing(ptr %tags, ptr %sets, i32 %line, i32 %ways) alwaysinline nounwind {
entry:
  %mask = load i32, ptr %sets
  %set = and i32 %line, %mask
  %first = mul nuw i32 %set, %ways
  br label %way
way:
  %index = phi i32 [0, %entry], [%next, %other]
  %moved = phi i32 [%line, %entry], [%tag, %other]
  %position = add nuw i32 %first, %index
  %wide = zext i32 %position to i64
  %place = getelementptr i32, ptr %tags, i64 %wide
  %tag = load i32, ptr %place
  store i32 %moved, ptr %place
  %absent = icmp ne i32 %tag, %line
  br i1 %absent, label %other, label %done, $rarely
other:
  %next = add nuw i32 %index, 1
  %more = icmp ult i32 %next, %ways
  br i1 %more, label %way, label %done
done:
  %missing = phi i1 [false, %way], [true, %other]
  ret i1 %missing
}

; A miss goes on during the last `stalled` cycles, in which the data's bus held the instructions
; before it. Its counter is followed by that of the cycles that this saves.
define internal void @fetch(
    ptr %state, ptr %tags, i32 %address, ptr %counter, i64 %cycles, i64 %stalled) nounwind {
  %field = getelementptr %State, ptr %state, i32 0, i32 6
  %offset = load i32, ptr %field
  %moved = add i32 %address, %offset
  %line = udiv i32 %moved, $code_line
  %sets = getelementptr %State, ptr %state, i32 0, i32 7
  %missing = call i1 @is_missing(ptr %tags, ptr %sets, i32 %line, i32 $code_ways)
  br i1 %missing, label %miss, label %done, $rarely
miss:
  call void @delay(ptr %state, ptr %counter, i64 1, i64 %cycles)
  %most = sub i64 %cycles, 2
  %overlap = call i64 @llvm.smin.i64(i64 %stalled, i64 %most)
  %saved = call i64 @llvm.smax.i64(i64 %overlap, i64 0)
  %savings = getelementptr i64, ptr %counter, i32 1
  call void @delay(ptr %state, ptr %savings, i64 %saved, i64 -1)
  br label %done
done:
  ret void
}

; A miss waits for the stores before it. Its counter is followed by that of its stalls.
define internal void @load(ptr %state, ptr %tags, i32 %address, ptr %counter, i64 %early) nounwind {
  %line = udiv i32 %address, $data_line
  %sets = getelementptr %State, ptr %state, i32 0, i32 8
  %missing = call i1 @is_missing(ptr %tags, ptr %sets, i32 %line, i32 $data_ways)
  br i1 %missing, label %miss, label %done, $rarely
miss:
  %free_at = getelementptr %State, ptr %state, i32 0, i32 3
  %busy = call i64 @until(ptr %state, ptr %free_at, i64 %early)
  %less = sub i64 %busy, 1
  %wait = call i64 @llvm.smax.i64(i64 %less, i64 0)
  %stalls = getelementptr i64, ptr %counter, i32 1
  call void @delay(ptr %state, ptr %stalls, i64 %wait, i64 1)
  call void @delay(ptr %state, ptr %counter, i64 1, i64 $data_miss)
  br label %done
done:
  ret void
}

; A load starts again if one of the last two cycles stored to its bytes.
define internal void @replay(ptr %state, i32 %address, i32 %bytes, ptr %counter, i64 %early) nounwind {
  %field = getelementptr %State, ptr %state, i32 0, i32 5
  %stored = load i32, ptr %field
  %apart = xor i32 %stored, %address
  %same = icmp ult i32 %apart, %bytes
  br i1 %same, label %overlap, label %done, $rarely
overlap:
  %stored_at = getelementptr %State, ptr %state, i32 0, i32 4
  %ahead = call i64 @until(ptr %state, ptr %stored_at, i64 %early)
  %soon = icmp sge i64 %ahead, -2
  %times = zext i1 %soon to i64
  call void @delay(ptr %state, ptr %counter, i64 %times, i64 $replay)
  br label %done
done:
  ret void
}

; A store waits while the queue is full, which is until a backlog of cycles before it is empty.
define internal void @store(ptr %state, i32 %address, ptr %counter, i64 %early) nounwind {
entry:
  %free_at = getelementptr %State, ptr %state, i32 0, i32 3
  %busy = call i64 @until(ptr %state, ptr %free_at, i64 %early)
  %wait = sub i64 %busy, $backlog
  %is_full = icmp sgt i64 %wait, 0
  br i1 %is_full, label %full, label %queue, $rarely
full:
  call void @delay(ptr %state, ptr %counter, i64 %wait, i64 1)
  br label %queue
queue:
  %place = getelementptr %State, ptr %state, i32 0, i32 2
  %clock = load i64, ptr %place
  %now = sub i64 %clock, %early
  %reaches_bus = add i64 %now, 1
  %before = load i64, ptr %free_at
  %start = call i64 @llvm.smax.i64(i64 %before, i64 %reaches_bus)
  %end = add i64 %start, $word_cycles
  store i64 %end, ptr %free_at
  %stored_at = getelementptr %State, ptr %state, i32 0, i32 4
  store i64 %now, ptr %stored_at
  %stored_to = getelementptr %State, ptr %state, i32 0, i32 5
  store i32 %address, ptr %stored_to
  ret void
}

declare i64 @llvm.smax.i64(i64, i64)

declare i64 @llvm.smin.i64(i64, i64)
