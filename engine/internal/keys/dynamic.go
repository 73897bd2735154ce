package keys

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/column"
)

// Interfaces can nest to any depth, so the functions in this file keep their own stacks.

// A hashFrame is a value whose hash has its first leaves mixed in.
type hashFrame struct {
	leaves []leaf // those that remain
	value  unsafe.Pointer
	sum    uint64
}

// hashDynamic returns the hash of the value in the interface that l locates in key, or 0 if it is nil.
func (l *leaf) hashDynamic(key unsafe.Pointer) (uint64, error) {
	stack := make([]hashFrame, 0, 4)
	for {
		hasher, held, err := l.unbox(key)
		if err != nil {
			return 0, err
		}
		frame := hashFrame{}
		if hasher != nil {
			frame = hashFrame{leaves: hasher.leaves, value: held.UnsafePointer()}
		}
		for len(frame.leaves) == 0 || frame.leaves[0].class != dynamic {
			var word uint64
			switch {
			case len(frame.leaves) > 0:
				word, _ = frame.leaves[0].word(frame.value) // only a dynamic leaf fails
			case len(stack) == 0:
				return frame.sum, nil
			default:
				word, frame, stack = frame.sum, stack[len(stack)-1], stack[:len(stack)-1]
			}
			frame.sum, frame.leaves = scramble(frame.sum^word), frame.leaves[1:]
		}
		stack, l, key = append(stack, frame), &frame.leaves[0], frame.value
	}
}

// equalDynamic compares the interfaces that l locates in two keys, which have both been hashed.
func (l *leaf) equalDynamic(a, b unsafe.Pointer) bool {
	type comparison struct {
		leaf *leaf
		a, b unsafe.Pointer
	}
	pending := append(make([]comparison, 0, 4), comparison{l, a, b})
	for len(pending) > 0 {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if next.leaf.class != dynamic {
			if !next.leaf.equal(next.a, next.b) {
				return false
			}
			continue
		}
		hasher, x, _ := next.leaf.unbox(next.a)
		other, y, _ := next.leaf.unbox(next.b)
		if hasher == nil && other == nil {
			continue
		}
		if hasher == nil || other == nil || x.Type() != y.Type() {
			return false
		}
		for i := range hasher.leaves {
			pending = append(pending, comparison{&hasher.leaves[i], x.UnsafePointer(), y.UnsafePointer()})
		}
	}
	return true
}

// maxKeyText bounds the text of a key in an error.
const maxKeyText = 200

// unbox returns a pointer to a copy of what the interface that l locates in key
// holds, and its Hasher, which is nil if it holds nothing.
func (l *leaf) unbox(key unsafe.Pointer) (*Hasher, reflect.Value, error) {
	v := reflect.NewAt(l.typ, unsafe.Add(key, l.offset)).Elem().Elem()
	if !v.IsValid() {
		return nil, v, nil
	}
	h, err := HasherFor(v.Type())
	if err != nil {
		text := column.AppendValue(nil, v, column.FormatOptions{MaxBytes: maxKeyText})
		return nil, v, fmt.Errorf("the key %s cannot be compared: %w", text, err)
	}
	held := reflect.New(v.Type())
	held.Elem().Set(v)
	return h, held, nil
}
