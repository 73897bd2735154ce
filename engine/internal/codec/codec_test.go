package codec

import (
	"container/list"
	"encoding/binary"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/runnel-go/runnel/engine/internal/column"
)

func roundTrip[T any](t *testing.T, c *Codec, v *T) *T {
	t.Helper()
	w, back := c.NewWriter(), new(T)
	Put(w, v)
	r := c.NewReader(w.Data)
	if Get(r, back); w.Err() != nil || r.Err() != nil || r.More() {
		t.Fatalf("writing: %v; reading: %v; bytes left: %v", w.Err(), r.Err(), r.More())
	}
	return back
}

type point struct{ x, y int16 }

type everything struct {
	flag         bool
	text         string
	none, empty  []int
	grid         [2][]point
	table        map[point][]string
	set          map[string]struct{}
	optional     *float64
	times        []time.Time
	zone         *time.Location
	large        *big.Int
	ratio        big.Rat
	address      netip.Addr
	pattern      *regexp.Regexp
	dynamic      []any
	cause        error
	unusedHandle func()
}

func sample(t testing.TB) *everything {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	at := time.Unix(1700000000, 123)
	return &everything{
		flag: true, text: "é\x00", none: nil, unusedHandle: nil, empty: []int{}, grid: [2][]point{1: {{1, -2}}}, table: map[point][]string{{3, 4}: {"a"}, {}: nil},
		set: map[string]struct{}{"k": {}}, optional: new(2.5), zone: berlin,
		times: []time.Time{{}, at, at.UTC(), at.In(berlin), at.In(time.FixedZone("CET", 3600))},
		large: new(big.Int).Lsh(big.NewInt(-3), 200), ratio: *big.NewRat(1, 3), address: netip.MustParseAddr("fe80::1%eth0"),
		pattern: regexp.MustCompile(`a+`), cause: errors.New("broken"),
		dynamic: []any{nil, 1, "s", point{5, 6}, &point{7, 8}, map[string]any{"n": []any{1.5}}, [1]byte{9}, time.Second, 2},
	}
}

func TestValuesComeBackEqual(t *testing.T) {
	want := sample(t)
	got := roundTrip(t, New(reflect.TypeFor[point]()), want)
	for i, at := range want.times {
		if a, b := got.times[i].AddDate(0, 6, 0).String(), at.AddDate(0, 6, 0).String(); a != b {
			t.Errorf("half a year after time %d is %s, want %s", i, a, b)
		}
	}
	if got.zone.String() != "Europe/Berlin" || got.times[0] != (time.Time{}) {
		t.Errorf("the zone is %v and the zero time %#v", got.zone, got.times[0])
	}
	if got.times, got.zone = want.times, want.zone; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSharingSurvives(t *testing.T) {
	type cache struct {
		index map[string]*list.Element
		order *list.List
		best  *point
		all   []point
		text  strings.Builder
		a, b  map[int]int
		self  *cache
	}
	c := &cache{order: list.New(), all: make([]point, 3), a: map[int]int{}}
	c.index = map[string]*list.Element{"x": c.order.PushBack("x"), "y": c.order.PushBack("y")}
	c.best, c.b, c.self = &c.all[1], c.a, c
	c.text.WriteString("one")

	c = roundTrip(t, New(), c)
	c.order.MoveToFront(c.index["y"])
	c.text.WriteString(" two")
	c.a[1] = 1
	if first := c.order.Front(); first.Value != "y" || first.Next().Value != "x" || first.Next().Next() != nil {
		t.Error("the list and its index have come apart")
	}
	if c.best != &c.all[1] || c.self != c || c.b[1] != 1 || c.text.String() != "one two" {
		t.Errorf("sharing was lost: %+v", c)
	}
}

func TestLongChainsAndSliceCycles(t *testing.T) {
	type link struct{ next *link }
	var chain link
	for range 5 * maxDepth {
		chain = link{new(chain)}
	}
	n := 0
	for l := roundTrip(t, New(), &chain).next; l != nil; l = l.next {
		n++
	}
	type nest []nest
	cycle := nest{nil}
	cycle[0] = cycle
	if back := *roundTrip(t, New(), &cycle); n != 5*maxDepth || &back[0][0] != &back[0] {
		t.Errorf("the chain has %d links, or the cycle is open", n)
	}
}

func TestRefusals(t *testing.T) {
	type inner struct{ Log *os.File }
	type outer struct{ Parts map[string][]inner }
	if err := Check(reflect.TypeFor[outer]()); err == nil || !strings.Contains(err.Error(), "Parts.Log of codec.outer holds a *os.File") {
		t.Errorf("Check gave %v", err)
	}
	var deep any
	for range maxDepth + 1 {
		deep = []any{deep}
	}
	for want, v := range map[string]any{"RegisterType": point{}, "chan int cannot be saved": make(chan int), "10,000 deep": deep} {
		w := New().NewWriter()
		if Put(w, &v); w.Err() == nil || !strings.Contains(w.Err().Error(), want) {
			t.Errorf("the error is %v, which lacks %q", w.Err(), want)
		}
	}
}

func TestCutBytesAreAnError(t *testing.T) {
	c := New(reflect.TypeFor[point]())
	w := c.NewWriter()
	Put(w, sample(t))
	for n := range w.Data {
		r := c.NewReader(w.Data[:n])
		if Get(r, new(everything)); r.Err() == nil {
			t.Fatalf("%d of %d bytes were read without an error", n, len(w.Data))
		}
	}
}

func TestDamagedBytesCostLittle(t *testing.T) {
	c := New(reflect.TypeFor[point]())
	w := c.NewWriter()
	Put(w, sample(t))
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 { // none may panic
		data := slices.Clone(w.Data)
		data[random.IntN(len(data))] = byte(random.IntN(8) << random.IntN(6))
		Get(c.NewReader(data), new(everything))
	}

	type nest []nest
	number := func(n uint64) string { return string(binary.AppendUvarint(nil, n)) }
	w.Reset()
	w.typ(reflect.TypeFor[int]())
	for name, c := range map[string]struct {
		into any
		data string
	}{
		"wide elements":  {new([][1 << 20]byte), "\x01" + number(1<<20)},
		"deep value":     {new(nest), strings.Repeat("\x01", 1<<25)},
		"deep type":      {new(any), "\x01\x00" + strings.Repeat("\x01", 1<<20)},
		"huge array":     {new(any), "\x01\x00" + strings.Repeat("\x03"+number(1<<20), 4) + string(w.Data)},
		"empty map keys": {new(map[struct{}]struct{}), "\x01" + number(1<<60)},
	} {
		into, r := reflect.ValueOf(c.into), New().NewReader(append([]byte(c.data), make([]byte, 1<<20)...))
		if r.Value(For(into.Type().Elem()), into.UnsafePointer()); !errors.Is(r.Err(), ErrMalformed) {
			t.Errorf("%s: %v", name, r.Err())
		}
	}
}

func TestArrayTypesWithoutValues(t *testing.T) {
	for _, want := range []any{[][32]byte{}, (*[4096]byte)(nil), map[[16]byte]int{}, [100]struct{}{}} {
		if got := *roundTrip(t, New(), &want); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}

func TestUnusedHandlesTakeNoBytes(t *testing.T) {
	type hook struct {
		Name string
		Call func()
	}
	hooks, calls, last := make([]hook, 3), make([]func(), 3), &struct{ done chan int }{}
	for _, pair := range [][2]any{
		{roundTrip(t, New(), &hooks), &hooks}, {roundTrip(t, New(), &calls), &calls}, {roundTrip(t, New(), &last), &last},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("got %v, want %v", pair[0], pair[1])
		}
	}
}

func TestRegexpsMatchAsBefore(t *testing.T) {
	longest := regexp.MustCompile(`^\w|^\w\w`)
	longest.Longest()
	for _, want := range []*regexp.Regexp{regexp.MustCompile("a|ab"), regexp.MustCompilePOSIX("^a|^ab"), longest} {
		if got := *roundTrip(t, New(), &want); !slices.Equal(got.FindAllString("ab\nab", -1), want.FindAllString("ab\nab", -1)) {
			t.Errorf("%v finds %q", want, got.FindAllString("ab\nab", -1))
		}
	}
}

func TestLocalKeepsHandles(t *testing.T) {
	type record struct {
		file  *os.File
		cause error
		held  any
	}
	want := record{os.Stdin, io.EOF, point{1, 2}}
	if got := roundTrip(t, Local(), &want); *got != want {
		t.Errorf("got %+v", got)
	}
}

func TestDescribe(t *testing.T) {
	type id int32
	type tree struct {
		ID   id
		kids map[string][]*tree
		at   time.Time
	}
	if got, want := Describe(reflect.TypeOf(tree{1, nil, time.Time{}})), "struct{ID int32; kids map[string][]*^4; at time.Time}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkColumn(b *testing.B) {
	type word struct {
		Text  string
		Count int64
	}
	words := make([]word, 1024)
	for i := range words {
		words[i] = word{"w1234", int64(i)}
	}
	for name, values := range map[string]column.Column{"flat": column.Of(make([][3]int64, 1024)), "words": column.Of(words)} {
		b.Run(name, func(b *testing.B) {
			w, r := New().NewWriter(), New().NewReader(nil)
			for b.Loop() {
				w.Reset()
				w.Column(values, 1024)
				r.Reset(w.Data)
				r.Column(&values, 1024)
			}
		})
	}
}
