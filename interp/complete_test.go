package interp

import (
	"slices"
	"strings"
	"testing"
)

const declarations = `
type Place struct{ City, Country string }

// A Visit is one page view.
type Visit struct {
	User string
	Geo  Place
	hits int
}

func (v *Visit) Describe() string { return v.User }

type Word struct{ Text string; Count int }

visit := Visit{}
visits := env.FromData(visit)
한글 := 1`

func TestComplete(t *testing.T) {
	s := newSession(t, Options{})
	mustRun(t, s, "", declarations)
	for source, want := range map[string]string{
		`vis`:                                   "visit visits",
		`"é" + 한`:                               "한글",
		`visit.`:                                "Describe Geo User hits",
		`visit.geo`:                             "Geo",
		`visit.Geo.C`:                           "City Country",
		`strco`:                                 "strconv",
		`fallt`:                                 "fallthrough",
		`strings.ToUp`:                          "ToUpper ToUpperSpecial",
		`time.Now().Add(1).Unix`:                "Unix UnixMicro UnixMilli UnixNano",
		"visits.\n\tKeyBy(\"User\").\n\tRed":    "Reduce",
		`engine.TumblingE`:                      "TumblingEventTimeWindows",
		`Word{Cou`:                              "Count",
		`import "encoding/cs`:                   "encoding/csv",
		"import (\n\t\"fmt\"\n\t\"net/ur":       "net/url",
		`for _, w := range strings.FieldsS`:     "FieldsSeq",
		`if visit.U`:                            "User",
		`func f(local Word) { loc`:              "local",
		`visits.Map(func(v Visit) int { if v.h`: "hits",
		`visits.KeyBy("`:                        "Geo User hits",
		`visits.Filter(nil).KeyBy("Geo.Ci`:      "City",
		`visits.Map(func(Visit) Word { return Word{} }).KeyBy("`:                  "Count Text",
		`s := visits.FlatMap(func(Visit, func(Word)) {}); s.KeyBy("Text").Sum("C`: "Count",
		`visits.Join(env.FromCollection([]Word{})).Where("User").EqualTo("`:       "Count Text",
		`visits.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("h`:     "hits",
		`visits.Name("`:  "",
		`// visit.`:      "",
		`missing.`:       "",
		`1.`:             "",
		`:s`:             ":save :schema :show :state :step",
		`:type visit.U`:  "User",
		":vars\nvisit.U": "User",
		`:load testd`:    "testdata/",
	} {
		completion := s.Complete(source+" after", len(source))
		var got []string
		for _, candidate := range completion.Candidates {
			got = append(got, candidate.Text)
		}
		typed := strings.ToLower(source[completion.Start:])
		if !slices.Equal(got, strings.Fields(want)) || len(got) > 0 && !strings.HasPrefix(strings.ToLower(got[0]), typed) {
			t.Errorf("%s: %q in place of %q, want %s", source, got, typed, want)
		}
	}
}

func TestCompleteAndInspectTakeAnyPrefix(t *testing.T) {
	s := newSession(t, Options{})
	const source = declarations + "\n:time visits.KeyBy(\"Geo.City\").Sum(`hits`) /* x */\n:doc a.b\nswitch x := any(1).(type) { case int: _ = []int{1}[:x] })]"
	for cursor := range source {
		if completion := s.Complete(source, cursor); completion.Start < 0 || completion.Start > cursor {
			t.Errorf("at %d, completion starts at %d", cursor, completion.Start)
		}
		s.Inspect(source, cursor)
	}
}

func TestInspect(t *testing.T) {
	s := newSession(t, Options{})
	mustRun(t, s, "", declarations)
	for source, want := range map[string]string{
		`strings.Fie|lds("a")`:  "Fields splits",
		`strings.Repeat("a", |`: "func strings.Repeat(s string, count int) string",
		`time.Now().Unix|`:      "Unix returns",
		`[]Vi|sit{}`:            "A Visit is one page view.",
		`visit|`:                "var visit Visit",
		`visits.KeyBy|`:         "KeyBy(",
	} {
		if got := s.Inspect(strings.Replace(source, "|", "", 1), strings.Index(source, "|")); !strings.Contains(got, want) {
			t.Errorf("%s: %q, want %q in it", source, got, want)
		}
	}
}
