package state

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/internal/codec"
)

// Format 1 stored each layout as text. That text is produced again here and
// compared, so the wording in this file is frozen. Messages use it too.

var (
	format1Roles = map[Role]string{
		BroadcastStateRole: "broadcast state", TriggerStateRole: "trigger state", LeftRecordsRole: "left records",
		RightRecordsRole: "right records", CommittableRole: "result of PrepareCommit",
	}
	format1Kinds = map[Kind]string{
		SourcePosition: "a position in the input", PendingCommits: "output awaiting its commit", MaxTimestamp: "the largest timestamp",
		Timers: "timers", GlobalWindow: "global window", PartitionWindow: "full partition",
	}
	format1Triggers = map[Trigger]string{NeverTrigger: "none", EndTrigger: "at the end"}
)

func (r Role) getName() string { return cmp.Or(format1Roles[r], string(r)) }

func (s Settings) formatParts() (parts []string) {
	size, slide := time.Duration(s.Size)*time.Millisecond, time.Duration(s.Slide)*time.Millisecond
	clock, triggerClock := "event time", 0
	if s.IsProcessingTime {
		clock = "processing time"
	}
	if s.IsTriggerProcessingTime {
		triggerClock = 1
	}
	switch {
	case s.Kind == IntervalJoin:
		parts = []string{fmt.Sprintf("from %d to %d ms", s.LowerBound, s.UpperBound)}
	case s.Kind == SessionWindow:
		parts = []string{fmt.Sprint("sessions with gap ", size), clock}
	case s.Kind == AlignedWindow && size == slide:
		parts = []string{fmt.Sprint("tumbling ", size), clock}
	case s.Kind == AlignedWindow:
		parts = []string{fmt.Sprintf("sliding %v every %v", size, slide), clock}
	case s.Kind != "":
		parts = []string{cmp.Or(format1Kinds[s.Kind], string(s.Kind))}
	}
	if s.Offset != 0 {
		parts = append(parts, fmt.Sprintf("offset %d ms", s.Offset))
	}
	if s.Trigger != "" {
		parts = append(parts, fmt.Sprintf("lateness %d ms, trigger %s (%d, clock %d), evictor %t",
			s.Lateness, cmp.Or(format1Triggers[s.Trigger], string(s.Trigger)), s.TriggerInterval, triggerClock, s.HasEvictor))
	}
	return parts
}

func (d Descriptor) formatParts(formatType func(index int) string) []string {
	parts := d.Settings.formatParts()
	for i, t := range d.Types {
		parts = append(parts, t.Role.getName()+" "+formatType(i))
	}
	for _, field := range d.KeyFields {
		parts = append(parts, "by "+field)
	}
	if d.Field != "" {
		parts = append(parts, "on "+d.Field)
	}
	return parts
}

func matchesFormat1(saved string, l Layout) bool {
	describe := func(i int) string {
		if l.Types[i].Role == CommittableRole { // which is read without a migration
			return codec.Describe(l.Types[i].Type)
		}
		return codec.DescribeFormat1(l.Types[i].Type)
	}
	text := strings.Join(NewDescriptor(l).formatParts(describe), ", ")
	// Format 1 mistook the start of a sink's directory name for a field if the name had a semicolon.
	return saved == text || l.Settings.Kind == PendingCommits && strings.HasPrefix(saved, text+`, on "`)
}

// ConvertFormat1Function returns the state of a rich function that format 1 stored.
func ConvertFormat1Function(layout string, fields []string, data []byte) Function {
	value := Value{Fields: fields, Data: codec.Blob{Data: data}}
	stateType, isSnapshot := strings.CutPrefix(layout, "SnapshotState ")
	recordType, hasRecord := strings.CutPrefix(layout, "position after a ")
	kind := offsetFunction
	switch {
	case layout == "":
		return Function{}
	case isSnapshot:
		kind, value.Schema.Format1 = snapshotFunction, stateType
	case hasRecord:
		value.Schema.Format1 = recordType
	case layout != "position":
		kind, value.Schema.Format1 = fieldsFunction, layout
	}
	return Function{kind, []Value{value}}
}

// getFormat1Form returns the form that reads the fields of a function from format 1, whose types must be unchanged.
func getFormat1Form(m *codec.Migrator, saved Value, group fieldGroup) (*codec.Form, error) {
	var fields []reflect.StructField
	var parts []string
	for _, name := range saved.Fields {
		if field, ok := group.owner.Type().FieldByName(name); ok && len(field.Index) == 1 {
			fields, parts = append(fields, field), append(parts, "field "+name+" "+codec.DescribeFormat1(field.Type))
		}
	}
	if current := strings.Join(parts, ", "); current != saved.Schema.Format1 {
		return nil, newMismatchError(saved.Schema.Format1, cmp.Or(current, "nothing"))
	}
	if owner := group.owner.Type(); codec.DescribeFormat1(owner) != codec.Describe(owner) {
		return m.MigrateFields(codec.GetFormat1Schema(owner), saved.Fields, owner, fields, group.refill)
	}
	return codec.Fields(group.owner.Type(), fields, group.refill), nil
}
