package codec

import (
	"sync"
	"time"
)

// The kinds of time zone.
const (
	utc = iota
	local
	fixed
	ruled // it is in the time zone database
)

type zone struct {
	kind, offset int64
	name         string
}

// time drops the monotonic reading, which means nothing to another process.
func (w *Writer) time(t time.Time) {
	w.Int(t.Unix())
	w.Uint(uint64(t.Nanosecond()))
	w.zone(t)
}

func (r *Reader) time() time.Time { return time.Unix(r.Int(), int64(r.Uint())).In(r.zone()) }

func (w *Writer) zone(t time.Time) {
	switch location := t.Location(); location {
	case time.UTC:
		w.Int(utc)
	case time.Local:
		w.Int(local)
	default:
		z := zone{kind: ruled, name: location.String()}
		abbreviation, offset := t.Zone()
		if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() && abbreviation == z.name {
			z.kind = fixed
		}
		w.Int(z.kind)
		w.Int(int64(offset))
		w.String(z.name)
	}
}

var locations sync.Map // zone → *time.Location

func (r *Reader) zone() *time.Location {
	z := zone{kind: r.Int()}
	switch z.kind {
	case utc:
		return time.UTC
	case local:
		return time.Local
	}
	z.offset, z.name = r.Int(), r.String()
	if known, ok := locations.Load(z); ok {
		return known.(*time.Location)
	}
	location := time.FixedZone(z.name, int(z.offset)) // right for this time even on a machine that lacks the rules
	if z.kind == ruled {
		if loaded, err := time.LoadLocation(z.name); err == nil {
			location = loaded
		}
	}
	locations.Store(z, location)
	return location
}
