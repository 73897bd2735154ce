package state

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/codec"
)

// The JSON names and the string constants in this file are part of the checkpoint format.

// A Kind names the encoding of an operator's entries. It is empty if the types determine that.
type Kind string

// The kinds of state.
const (
	SourcePosition  Kind = "sourcePosition"
	PendingCommits  Kind = "pendingCommits"
	MaxTimestamp    Kind = "maxTimestamp"
	Timers          Kind = "timers"
	IntervalJoin    Kind = "intervalJoin"
	AlignedWindow   Kind = "alignedWindow"
	SessionWindow   Kind = "sessionWindow"
	GlobalWindow    Kind = "globalWindow"
	PartitionWindow Kind = "partitionWindow"
)

// A Trigger names the trigger of windows that can fire more than once.
type Trigger string

// The triggers.
const (
	NeverTrigger      Trigger = "never"
	EndTrigger        Trigger = "end"
	CountTrigger      Trigger = "count"
	ContinuousTrigger Trigger = "continuous"
	CustomTrigger     Trigger = "custom"
)

// Settings are the parameters of an operator on which its state depends. Times are in milliseconds.
type Settings struct {
	Kind Kind `json:"kind,omitempty"`

	LowerBound int64 `json:"lowerBound,omitempty"`
	UpperBound int64 `json:"upperBound,omitempty"`

	Size             int64 `json:"size,omitempty"`
	Slide            int64 `json:"slide,omitempty"`
	Offset           int64 `json:"offset,omitempty"`
	IsProcessingTime bool  `json:"processingTime,omitempty"`

	Trigger                 Trigger `json:"trigger,omitempty"`
	TriggerInterval         int64   `json:"triggerInterval,omitempty"` // or its count
	IsTriggerProcessingTime bool    `json:"triggerProcessingTime,omitempty"`
	Lateness                int64   `json:"lateness,omitempty"`
	HasEvictor              bool    `json:"evictor,omitempty"`
}

// A Role says what an operator uses a type for.
type Role string

// The roles.
const (
	KeyRole            Role = "key"
	ValueRole          Role = "value"
	StateRole          Role = "state"
	BroadcastStateRole Role = "broadcastState"
	TriggerStateRole   Role = "triggerState"
	AccumulatorRole    Role = "accumulator"
	RecordsRole        Role = "records"
	LeftRecordsRole    Role = "leftRecords"
	RightRecordsRole   Role = "rightRecords"
	RankRole           Role = "rank"
	CommittableRole    Role = "committable"
)

// A Layout says what an operator's saved bytes mean. It is empty if it saves none.
type Layout struct {
	Settings Settings
	Types    []Typed

	// The plan determines these.
	KeyFields          []string // one for each distinct key selector; "func" for a function
	Aggregation, Field string   // of a built-in aggregation, such as Sum
}

// A Typed is one of the types in a [Layout].
type Typed struct {
	Role Role
	Type reflect.Type
}

// With returns l with another type, unless that is nil.
func (l Layout) With(role Role, t reflect.Type) Layout {
	if t != nil {
		l.Types = append(l.Types, Typed{role, t})
	}
	return l
}

// IsEmpty reports whether the operator saves nothing.
func (l Layout) IsEmpty() bool { return l.Settings.Kind == "" && len(l.Types) == 0 }

// A Descriptor is the stored form of a [Layout].
type Descriptor struct {
	Settings    Settings     `json:"settings,omitzero"`
	Types       []RoleSchema `json:"types,omitempty"`
	KeyFields   []string     `json:"keyFields,omitempty"`
	Aggregation string       `json:"aggregation,omitempty"`
	Field       string       `json:"field,omitempty"`

	// Format1 replaces the other fields in a snapshot that was read from format 1.
	Format1 string `json:"-"`
}

// A RoleSchema is the stored form of a [Typed].
type RoleSchema struct {
	Role   Role         `json:"role"`
	Schema codec.Schema `json:"schema"`
}

// NewDescriptor returns the stored form of l.
func NewDescriptor(l Layout) Descriptor {
	d := Descriptor{Settings: l.Settings, KeyFields: l.KeyFields, Aggregation: l.Aggregation, Field: l.Field}
	for _, t := range l.Types {
		d.Types = append(d.Types, RoleSchema{t.Role, codec.GetSchema(t.Type)})
	}
	return d
}

// IsEmpty reports whether the operator saved nothing.
func (d Descriptor) IsEmpty() bool {
	return d.Settings.Kind == "" && len(d.Types) == 0 && d.Format1 == ""
}

// String describes the state in messages.
func (d Descriptor) String() string {
	if d.IsEmpty() {
		return "nothing"
	}
	return cmp.Or(d.Format1, strings.Join(d.formatParts(func(i int) string { return d.Types[i].Schema.String() }), ", "))
}

// CheckSettings returns an error unless state that d describes has the settings,
// roles and key type of l. Its other types may still need a migration.
func (d Descriptor) CheckSettings(l Layout) error {
	current := NewDescriptor(l)
	isSame := d.Settings == l.Settings && slices.Equal(d.KeyFields, l.KeyFields) && d.Aggregation == l.Aggregation && d.Field == l.Field &&
		slices.EqualFunc(d.Types, l.Types, func(saved RoleSchema, t Typed) bool { return saved.Role == t.Role })
	if d.Format1 != "" {
		isSame = matchesFormat1(d.Format1, l)
	}
	if !isSame && d.Format1 == "" && d.Aggregation != l.Aggregation {
		return newMismatchError(cmp.Or(d.Aggregation, "a function")+" with "+d.String(), cmp.Or(l.Aggregation, "a function")+" with "+current.String())
	}
	if !isSame {
		return newMismatchError(d.String(), current.String())
	}
	for i, saved := range d.Types {
		if saved.Role == KeyRole && !codec.IsUnchanged(saved.Schema, l.Types[i].Type) {
			return codec.NewTypeChangeError(saved.Schema, l.Types[i].Type, "its key type has changed, and with it the key groups")
		}
	}
	return nil
}

func newMismatchError(saved, current string) error {
	return fmt.Errorf("its state has changed\n\tsaved: %s\n\tnow:   %s", saved, current)
}

// registerTypes tells m the saved types of a layout that has passed CheckSettings.
func (d Descriptor) registerTypes(m *codec.Migrator, l Layout) error {
	for i := 0; d.Format1 != "" && i < len(l.Types); i++ {
		if err := m.Register(codec.Schema{Format1: codec.DescribeFormat1(l.Types[i].Type)}, l.Types[i].Type); err != nil {
			return err
		}
	}
	for i, saved := range d.Types {
		if saved.Role == KeyRole {
			continue
		}
		if err := m.Register(saved.Schema, l.Types[i].Type); err != nil {
			return fmt.Errorf("the saved %s cannot be converted: %w", saved.Role.getName(), err)
		}
	}
	return nil
}
