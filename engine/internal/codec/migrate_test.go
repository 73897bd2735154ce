package codec

import (
	"bytes"
	"encoding/json"
	"io"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"
)

// A memoryFile puts a gap before each chunk, as other writers do.
type memoryFile struct {
	data         []byte
	maxChunkSize int
}

func (f *memoryFile) WriteChunk(data []byte) (int64, error) {
	f.data, f.maxChunkSize = append(append(f.data, "gap"...), data...), max(f.maxChunkSize, len(data))
	return int64(len(f.data) - len(data)), nil
}

func (f *memoryFile) open() *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(f.data), 0, int64(len(f.data)))
}

// migrate saves a value with one codec, and reads it with another as a To.
func migrate[To, From any](t *testing.T, saved *From, writer, reader *Codec) (*To, *Migrator, error) {
	t.Helper()
	file, m, migrated := new(memoryFile), new(Migrator), new(To)
	w := writer.NewStreamWriter(file)
	Put(w, saved)
	w.String("end")
	blob, err := w.Finish()
	if err != nil {
		t.Fatal(err)
	}
	if err := m.Register(GetSchema(reflect.TypeFor[From]()), reflect.TypeFor[To]()); err != nil {
		return nil, m, err
	}
	r := reader.NewBlobReader(blob, file.open(), m)
	Get(r, migrated)
	if end := r.String(); r.Err() == nil && (end != "end" || r.More()) {
		t.Errorf("the value is followed by %q", end)
	}
	return migrated, m, r.Err()
}

func expectMigration[To, From any](t *testing.T, saved From, expected To) {
	t.Helper()
	c := New(reflect.TypeFor[point]())
	migrated, _, err := migrate[To](t, &saved, c, New())
	if err != nil || !reflect.DeepEqual(*migrated, expected) {
		t.Errorf("got %+v and error %v, expected %+v", migrated, err, expected)
	}
}

func TestFieldsMatchByName(t *testing.T) {
	type padded struct {
		A int8
		B int64
		C uint16
	}
	type reordered struct {
		C   int32
		New string
		A   int
	}
	expectMigration(t, padded{-1, 2, 65535}, reordered{65535, "", -1})
	expectMigration(t, []padded{{1, 2, 3}, {4, 5, 6}}, []reordered{{3, "", 1}, {6, "", 4}})
	expectMigration(t, map[int8]*[1]padded{-7: {{1, 2, 3}}}, map[int]*[1]reordered{-7: {{3, "", 1}}})

	type oldTree struct {
		Children []oldTree
		Size     int32
	}
	type newTree struct {
		Size     int64
		Children []newTree
	}
	expectMigration(t, oldTree{[]oldTree{{nil, 2}}, 1}, newTree{1, []newTree{{2, nil}}})
}

func TestRemovedFieldsOfEveryKindAreSkipped(t *testing.T) {
	type remainder struct {
		cause error
		large *big.Int
	}
	saved := sample(t)
	expectMigration(t, *saved, remainder{saved.cause, saved.large})
	_, m, _ := migrate[struct{ text, added string }](t, &struct {
		text string
		at   struct{ start, end time.Time }
	}{}, New(), New())
	if !reflect.DeepEqual([][]string{m.AddedFields, m.RemovedFields}, [][]string{{"added"}, {"at"}}) {
		t.Errorf("added %v and removed %v", m.AddedFields, m.RemovedFields)
	}
}

func TestInteriorPointersFollowTheirFields(t *testing.T) {
	type oldState struct {
		best *int16
		all  []point
		text strings.Builder
	}
	type widePoint struct {
		z    int64
		y, x int16
	}
	type newState struct {
		added [3]string
		text  strings.Builder
		all   []widePoint
		best  *int16
	}
	saved := &oldState{all: make([]point, 3*chunkSize)} // so that the second pass reads the file again
	saved.best = &saved.all[2].x
	saved.text.WriteString("one")
	migrated, _, err := migrate[newState](t, saved, New(), New())
	if err != nil {
		t.Fatal(err)
	}
	if migrated.added != [3]string{} || migrated.all[2].y != 0 || migrated.all[2].z != 0 {
		t.Errorf("added is %q and the point is %+v, expected zero values", migrated.added, migrated.all[2])
	}
	migrated.text.WriteString(" two") // which panics if the builder's pointer to itself is wrong
	if migrated.best != &migrated.all[2].x || migrated.text.String() != "one two" {
		t.Errorf("best is %p, expected %p; text is %q", migrated.best, &migrated.all[2].x, migrated.text.String())
	}
}

func TestValuesInInterfacesAreMigrated(t *testing.T) {
	var saved, expected any
	{
		type order struct{ Amount int32 }
		saved = []order{{7}}
	}
	{
		type order struct {
			Note   string
			Amount int64
		}
		expected = []order{{"", 7}}
	}
	migrated, _, err := migrate[any](t, &saved, New(reflect.TypeOf(saved)), New(reflect.TypeOf(expected)))
	if err != nil || !reflect.DeepEqual(*migrated, expected) {
		t.Errorf("got %+v and error %v", *migrated, err)
	}
	if _, _, err := migrate[any](t, &saved, New(reflect.TypeOf(saved)), New()); err == nil || !strings.Contains(err.Error(), "no longer mentions") {
		t.Errorf("a type that is gone gave the error %v", err)
	}
}

func getMigrationError[To, From any](t *testing.T, saved From) error {
	_, _, err := migrate[To](t, &saved, New(), New())
	return err
}

func TestLossyMigrationsAreRefused(t *testing.T) {
	type aliased struct{ removed, kept map[int]int }
	shared := map[int]int{1: 2}
	for expected, err := range map[string]error{
		"field x has changed from int16 to int8": getMigrationError[struct{ x int8 }](t, point{}),
		"from int16 to uint64":                   getMigrationError[uint64](t, int16(0)),
		"from uint32 to int32":                   getMigrationError[int32](t, uint32(0)),
		"from int64 to float64":                  getMigrationError[float64](t, int64(0)),
		"from [2]int to [3]int":                  getMigrationError[[3]int](t, [2]int{}),
		"field y has been removed from a map":    getMigrationError[map[struct{ x int16 }]int](t, map[point]int{}),
		"with a field that has been removed":     getMigrationError[struct{ kept map[int]int }](t, aliased{shared, shared}),
	} {
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v, expected %q in it", err, expected)
		}
	}
}

func TestOneLargeValueIsStreamed(t *testing.T) {
	type large struct {
		entries map[int]string
		numbers []int32
		text    string
	}
	saved := large{map[int]string{}, make([]int32, 5*chunkSize), strings.Repeat("x", 3*chunkSize)}
	for i := range saved.numbers {
		saved.entries[i], saved.numbers[i] = "entry", int32(i)
	}
	expectMigration(t, saved, saved)
	file := new(memoryFile)
	Put(New().NewStreamWriter(file), &saved.entries)
	if file.maxChunkSize == 0 || file.maxChunkSize > 2*chunkSize {
		t.Errorf("the largest chunk has %d bytes", file.maxChunkSize)
	}
}

// FuzzReader reads arbitrary bytes under an arbitrary schema. What it accepts must be writable again.
func FuzzReader(f *testing.F) {
	c, t := New(reflect.TypeFor[point]()), reflect.TypeFor[everything]()
	addSeed := func(t reflect.Type, value unsafe.Pointer) {
		w := c.NewWriter()
		w.Value(For(t), value)
		schema, err := json.Marshal(GetSchema(t))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(schema, w.Data)
		f.Add([]byte(nil), w.Data)
	}
	addSeed(t, unsafe.Pointer(sample(f)))
	earlier := struct {
		grid     [2][]struct{ y, x int8 }
		removed  map[string][]*point
		optional *float64
	}{removed: map[string][]*point{"k": {{}}}}
	addSeed(reflect.TypeOf(earlier), unsafe.Pointer(&earlier))
	f.Fuzz(func(test *testing.T, encodedSchema, data []byte) {
		var schema Schema
		m, value := new(Migrator), new(everything)
		if json.Unmarshal(encodedSchema, &schema) == nil && m.Register(schema, t) != nil {
			return
		}
		r := c.NewBlobReader(Blob{Data: data}, nil, m)
		Get(r, value)
		if r.Err() != nil {
			return
		}
		w := c.NewWriter()
		Put(w, value)
		if w.Err() != nil {
			test.Errorf("a value that was read cannot be written: %v", w.Err())
		}
	})
}
