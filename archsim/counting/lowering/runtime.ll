; Routines that lowered kernels call. A module gets only those that it uses, so a blank line
; separates one from the next. Every function of Python's that is here is in its stable ABI.

declare void @Py_IncRef(ptr)

declare void @Py_DecRef(ptr)

declare i32 @PyErr_CheckSignals()

declare ptr @PyErr_Occurred()

declare void @PyErr_SetObject(ptr, ptr)

declare ptr @PyBool_FromLong(i64)

declare ptr @PyLong_FromLongLong(i64)

declare ptr @PyLong_FromUnsignedLongLong(i64)

declare i64 @PyLong_AsLongLong(ptr)

declare i64 @PyLong_AsUnsignedLongLongMask(ptr)

declare ptr @PyLong_AsVoidPtr(ptr)

declare ptr @PyFloat_FromDouble(double)

declare double @PyFloat_AsDouble(ptr)

declare ptr @PyTuple_New(i64)

declare ptr @PyTuple_GetItem(ptr, i64)

declare i32 @PyTuple_SetItem(ptr, i64, ptr)

declare ptr @PyByteArray_FromStringAndSize(ptr, i64)

declare ptr @PyByteArray_AsString(ptr)

declare i32 @PyObject_IsTrue(ptr)

declare i32 @PyObject_RichCompareBool(ptr, ptr, i32)

declare i32 @PyObject_GetBuffer(ptr, ptr, i32)

declare void @PyBuffer_Release(ptr)

declare ptr @PyNumber_Index(ptr)

declare ptr @PyNumber_Lshift(ptr, ptr)

declare ptr @PyNumber_Rshift(ptr, ptr)

declare ptr @PyNumber_Or(ptr, ptr)

declare ptr @PyNumber_FloorDivide(ptr, ptr)

declare ptr @PyNumber_TrueDivide(ptr, ptr)

declare ptr @PyNumber_Remainder(ptr, ptr)

; Return a bytearray's memory, with the bytearray in its second word; or null.
define internal ptr @acquire(ptr %arena, i64 %size) nounwind {
entry:
  %owner = call ptr @PyByteArray_FromStringAndSize(ptr null, i64 %size)
  %failed = icmp eq ptr %owner, null
  br i1 %failed, label %none, label %made
none:
  ret ptr null
made:
  %header = call ptr @PyByteArray_AsString(ptr %owner)
  %field = getelementptr ptr, ptr %header, i64 1
  store ptr %owner, ptr %field
  ret ptr %header
}

define internal void @release(ptr %arena, ptr %owner) nounwind {
  call void @Py_DecRef(ptr %owner)
  ret void
}

; Make room for an array, and return its header, or null. The arena starts with a list of headers,
; newest first. Each holds the next header and its own memory's owner.
define internal ptr @allocate(ptr %arena, i64 %bytes) nounwind noinline {
entry:
  %size = add i64 %bytes, 16
  %header = call ptr @acquire(ptr %arena, i64 %size)
  %failed = icmp eq ptr %header, null
  br i1 %failed, label %done, label %made
made:
  %next = load ptr, ptr %arena
  store ptr %next, ptr %header
  store ptr %header, ptr %arena
  br label %done
done:
  ret ptr %header
}

; Release each array that is newer than the mark, unless its owner is one of those to keep.
define internal void @collect(ptr %arena, ptr %mark, ptr %keep, i64 %count) nounwind noinline {
entry:
  br label %walk
walk:
  %link = phi ptr [%arena, %entry], [%header, %compare], [%link, %release]
  %header = load ptr, ptr %link
  %finished = icmp eq ptr %header, %mark
  br i1 %finished, label %done, label %inspect
inspect:
  %field = getelementptr ptr, ptr %header, i64 1
  %owner = load ptr, ptr %field
  br label %search
search:
  %index = phi i64 [0, %inspect], [%following, %compare]
  %absent = icmp eq i64 %index, %count
  br i1 %absent, label %release, label %compare
compare:
  %place = getelementptr ptr, ptr %keep, i64 %index
  %kept = load ptr, ptr %place
  %following = add i64 %index, 1
  %found = icmp eq ptr %kept, %owner
  br i1 %found, label %walk, label %search
release:
  %next = load ptr, ptr %header
  store ptr %next, ptr %link
  call void @release(ptr %arena, ptr %owner)
  br label %walk
done:
  ret void
}

; Apply one of Python's operators to two new objects, and release them.
define internal ptr @apply(ptr %operator, ptr %left, ptr %right) nounwind noinline cold {
  %result = call ptr %operator(ptr %left, ptr %right)
  call void @Py_DecRef(ptr %left)
  call void @Py_DecRef(ptr %right)
  ret ptr %result
}

define internal ptr @box(i128 %number) nounwind noinline cold {
entry:
  %low = trunc i128 %number to i64
  %upper = ashr i128 %number, 64
  %high = trunc i128 %upper to i64
  %bottom = call ptr @PyLong_FromUnsignedLongLong(i64 %low)
  %short = icmp eq i64 %high, 0
  br i1 %short, label %done, label %long
done:
  ret ptr %bottom
long:
  %top = call ptr @PyLong_FromLongLong(i64 %high)
  %distance = call ptr @PyLong_FromLongLong(i64 64)
  %shifted = call ptr @apply(ptr @PyNumber_Lshift, ptr %top, ptr %distance)
  %whole = call ptr @apply(ptr @PyNumber_Or, ptr %shifted, ptr %bottom)
  ret ptr %whole
}

; Return the value of a new int, and release it.
define internal i128 @unbox(ptr %object) nounwind noinline cold {
  %low = call i64 @PyLong_AsUnsignedLongLongMask(ptr %object)
  %distance = call ptr @PyLong_FromLongLong(i64 64)
  %top = call ptr @apply(ptr @PyNumber_Rshift, ptr %object, ptr %distance)
  %high = call i64 @PyLong_AsLongLong(ptr %top)
  call void @Py_DecRef(ptr %top)
  %lower = zext i64 %low to i128
  %wide = zext i64 %high to i128
  %upper = shl i128 %wide, 64
  %number = or i128 %upper, %lower
  ret i128 %number
}

; Return the value of a new number as a double, and release it.
define internal double @unbox_double(ptr %object) nounwind noinline cold {
  %number = call double @PyFloat_AsDouble(ptr %object)
  call void @Py_DecRef(ptr %object)
  ret double %number
}

; The rest is arithmetic on integers that are too large for the processor's instructions.
define internal ptr @operate(ptr %operator, i128 %x, i128 %y) nounwind noinline cold {
  %left = call ptr @box(i128 %x)
  %right = call ptr @box(i128 %y)
  %result = call ptr @apply(ptr %operator, ptr %left, ptr %right)
  ret ptr %result
}

define internal i128 @floor_divide(i128 %x, i128 %y) nounwind noinline cold {
  %object = call ptr @operate(ptr @PyNumber_FloorDivide, i128 %x, i128 %y)
  %result = call i128 @unbox(ptr %object)
  ret i128 %result
}

define internal i128 @modulo(i128 %x, i128 %y) nounwind noinline cold {
  %object = call ptr @operate(ptr @PyNumber_Remainder, i128 %x, i128 %y)
  %result = call i128 @unbox(ptr %object)
  ret i128 %result
}

define internal double @true_divide(i128 %x, i128 %y) nounwind noinline cold {
  %object = call ptr @operate(ptr @PyNumber_TrueDivide, i128 %x, i128 %y)
  %result = call double @unbox_double(ptr %object)
  ret double %result
}

define internal double @to_double(i128 %x) nounwind noinline cold {
  %object = call ptr @box(i128 %x)
  %result = call double @unbox_double(ptr %object)
  ret double %result
}

define internal i1 @compare(i128 %x, double %y, i32 %operator) nounwind noinline cold {
  %left = call ptr @box(i128 %x)
  %right = call ptr @PyFloat_FromDouble(double %y)
  %outcome = call i32 @PyObject_RichCompareBool(ptr %left, ptr %right, i32 %operator)
  call void @Py_DecRef(ptr %left)
  call void @Py_DecRef(ptr %right)
  %holds = icmp sgt i32 %outcome, 0
  ret i1 %holds
}
