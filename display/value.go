package display

import (
	"reflect"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine"
)

const (
	maxStaticRows = 100
	maxColumns    = 64 // of a table whose columns come from map keys
)

// Of returns the view of the values of one expression. A slice of structs or
// maps and a map become tables. It may call String and Error methods.
func Of(values ...any) View {
	views := make(Group, len(values))
	var texts []string
	for i, value := range values {
		views[i] = viewOf(value)
		if text, ok := views[i].(Text); ok {
			texts = append(texts, string(text))
		}
	}
	switch len(views) {
	case len(texts):
		return Text(strings.Join(texts, ", "))
	case 1:
		return views[0]
	}
	return views
}

func viewOf(value any) View {
	switch value := value.(type) {
	case View:
		return value
	case *engine.JobExecutionResult:
		if value != nil {
			return Group{Text(value.String()), accumulatorView(value.Accumulators())}
		}
	case *Watcher:
		if value != nil {
			return value.view()
		}
	}
	if table := tableOf(reflect.ValueOf(value)); table != nil {
		return table
	}
	return Text(Format(value))
}

func tableOf(v reflect.Value) *Table {
	kind := v.Kind()
	if kind != reflect.Map && kind != reflect.Slice && kind != reflect.Array || v.Len() == 0 || describesItself(v.Type()) {
		return nil
	}
	var table *Table
	switch elem := v.Type().Elem(); {
	case kind == reflect.Map:
		table = entryTable(v.Type(), firstEntries(v, maxStaticRows))
	case hasColumns(elem) || isObject(elem):
		records := make([]reflect.Value, min(v.Len(), maxStaticRows))
		for i := range records {
			records[i] = v.Index(i)
		}
		table = recordTable(elem, records)
	default:
		return nil
	}
	if rest := v.Len() - len(table.Rows); rest > 0 {
		table.Footer = "… " + Count(int64(rest), "more row")
	}
	return table
}

func entryTable(mapType reflect.Type, entries []entry) *Table {
	var keys, values []reflect.Value
	for _, e := range entries {
		keys, values = append(keys, e.key), append(values, e.value)
	}
	return beside(columnTable("key", mapType.Key(), keys), recordTable(mapType.Elem(), values))
}

// beside returns a table with the columns of left and then those of right.
func beside(left, right *Table) *Table {
	table := &Table{Columns: slices.Concat(left.Columns, right.Columns), Rows: make([][]string, len(left.Rows))}
	for i := range table.Rows {
		table.Rows[i] = slices.Concat(left.Rows[i], right.Rows[i])
	}
	return table
}

// recordTable has a row for each record, and a column for each of its parts.
func recordTable(t reflect.Type, records []reflect.Value) *Table {
	switch {
	case hasColumns(t):
		return structTable(t, records)
	case isObject(t):
		if table := objectTable(t, records); table != nil {
			return table
		}
	}
	return columnTable("value", t, records)
}

func columnTable(name string, t reflect.Type, values []reflect.Value) *Table {
	table := &Table{Columns: []Column{columnOf(name, t)}}
	for _, v := range values {
		table.Rows = append(table.Rows, []string{format(v, maxCellBytes)})
	}
	return table
}

func structTable(t reflect.Type, records []reflect.Value) *Table {
	table := &Table{}
	for f := range pointee(t).Fields() {
		table.Columns = append(table.Columns, columnOf(f.Name, f.Type))
	}
	for _, record := range records {
		row := make([]string, len(table.Columns))
		if record = reflect.Indirect(record); record.IsValid() {
			record = addressable(record)
			for i := range row {
				row[i] = format(field(record, i), maxCellBytes)
			}
		} else {
			row[0] = "<nil>"
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// objectTable has a column for each key of some maps. It is nil if there are none or too many.
func objectTable(t reflect.Type, records []reflect.Value) *Table {
	keys := map[string]reflect.Value{}
	for _, record := range records {
		for key := range record.Seq() {
			if keys[key.String()] = key; len(keys) > maxColumns {
				return nil
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	table := &Table{}
	for name := range keys {
		table.Columns = append(table.Columns, columnOf(name, t.Elem()))
	}
	slices.SortFunc(table.Columns, func(a, b Column) int { return strings.Compare(a.Name, b.Name) })
	for _, record := range records {
		row := make([]string, len(keys))
		for i, column := range table.Columns {
			if v := record.MapIndex(keys[column.Name]); v.IsValid() {
				row[i] = format(v, maxCellBytes)
			}
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// hasColumns reports whether t is a struct, or a pointer to one, whose fields
// say more than a String method would. The fields of a type such as time.Time do not.
func hasColumns(t reflect.Type) bool {
	s := pointee(t)
	if s.Kind() != reflect.Struct {
		return false
	}
	for f := range s.Fields() {
		if f.IsExported() || !describesItself(t) {
			return true
		}
	}
	return false
}

func isObject(t reflect.Type) bool {
	return t.Kind() == reflect.Map && t.Key().Kind() == reflect.String && !describesItself(t)
}

func columnOf(name string, t reflect.Type) Column {
	numeric := reflect.Int <= t.Kind() && t.Kind() <= reflect.Float64 && !describesItself(t)
	return Column{Name: name, Numeric: numeric, Time: t == timeType}
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
