package codec

import "reflect"

// A region is count consecutive values inside a block or another value. A
// reader uses regions to restore pointers to fields and elements.
type region struct {
	savedOffset, offset uintptr // they differ if the outer type was migrated
	form                *Form
	count               int
}

func findRegions(t reflect.Type) (regions []region) {
	switch t.Kind() {
	case reflect.Array:
		return []region{{form: For(t.Elem()), count: t.Len()}}
	case reflect.Struct:
		for field := range t.Fields() {
			regions = append(regions, region{field.Offset, field.Offset, For(field.Type), 1})
		}
	}
	return regions
}

// locate returns the current offset of a block that was saved at savedOffset,
// or false if the region has no values of the block's type there.
func (r region) locate(savedOffset uintptr, inner block) (offset uintptr, ok bool) {
	size := r.form.savedSize
	if size == 0 || savedOffset < r.savedOffset {
		return 0, false
	}
	index, rest := (savedOffset-r.savedOffset)/size, (savedOffset-r.savedOffset)%size
	if index >= uintptr(r.count) {
		return 0, false
	}
	offset = r.offset + index*r.form.Size
	if rest == 0 && r.form.hasLayoutOf(inner.elem) {
		return offset, uintptr(inner.count) <= uintptr(r.count)-index
	}
	for _, part := range r.form.getRegions() {
		if partOffset, found := part.locate(rest, inner); found {
			return offset + partOffset, true
		}
	}
	return 0, false
}

// hasLayoutOf reports whether memory of one form's type can be used as the other's.
func (f *Form) hasLayoutOf(other *Form) bool {
	return f.Type == other.Type || f.Size == other.Size && f.getDescription() == other.getDescription()
}
