package display

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
)

// A column is the part of each row that a chart's argument names.
type column struct {
	name string
	typ  reflect.Type
	path []int // of fields, from the record
}

// findColumns finds the named columns, the first of which must hold numbers.
func findColumns(record reflect.Type, names []string) ([]column, error) {
	columns := make([]column, len(names))
	for i, name := range names {
		var err error
		if columns[i], err = findColumn(record, name); err != nil {
			return nil, err
		}
		if i > 1 && columns[i].needsWindow() {
			return nil, fmt.Errorf("%q cannot divide the lines; name a field", name)
		}
	}
	if c := columns[0]; !c.ordered() || c.typ == timeType {
		return nil, fmt.Errorf("%s is %s, not a number", c.name, c.typ)
	}
	return columns, nil
}

func findColumn(record reflect.Type, name string) (column, error) {
	c := column{name: name, typ: record}
	switch {
	case name == "":
		c.typ = reflect.TypeFor[int]()
	case c.needsWindow():
		c.typ = timeType
	case name != "value" || hasColumns(record):
		for part := range strings.SplitSeq(name, ".") {
			s := pointee(c.typ)
			if s.Kind() != reflect.Struct {
				return c, fmt.Errorf(`%s has no field %q; a record without fields is called "value"`, c.typ, part)
			}
			f, ok := s.FieldByName(part)
			if !ok {
				f, ok = s.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, part) })
			}
			if !ok {
				return c, fmt.Errorf("%s has no field %q; it has %s", c.typ, part, fieldNames(s))
			}
			c.typ, c.path = f.Type, append(c.path, f.Index...)
		}
	}
	c.typ = pointee(c.typ)
	return c, nil
}

func fieldNames(s reflect.Type) string {
	var names []string
	for f := range s.Fields() {
		names = append(names, f.Name)
	}
	return strings.Join(names, ", ")
}

func (c column) needsWindow() bool { return c.name == windowStart || c.name == windowEnd }

func (c column) noWindow() View {
	return Text(fmt.Sprintf("there is no %q to chart: these rows are not the results of windows", c.name))
}

// ordered reports whether the column holds numbers or times.
func (c column) ordered() bool {
	return c.typ == timeType || reflect.Int <= c.typ.Kind() && c.typ.Kind() <= reflect.Float64
}

// at returns the zero Value if a nil pointer is in the way.
func (c column) at(rows heldRows, i int) reflect.Value {
	switch c.name {
	case "":
		return reflect.ValueOf(rows.leftOut + int64(i) + 1)
	case windowStart:
		return reflect.ValueOf(time.UnixMilli(rows.windows[i][0]))
	case windowEnd:
		return reflect.ValueOf(time.UnixMilli(rows.windows[i][1]))
	}
	v := reflect.Indirect(rows.records.Index(i))
	for _, index := range c.path {
		if v.IsValid() {
			v = reflect.Indirect(field(addressable(v), index))
		}
	}
	return v
}

// number returns a time as milliseconds since 1970, and NaN for what is no number.
func number(v reflect.Value) float64 {
	switch {
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.CanFloat():
		return v.Float()
	case v.IsValid() && v.Type() == timeType:
		return float64(v.Interface().(time.Time).UnixMilli())
	}
	return math.NaN()
}
