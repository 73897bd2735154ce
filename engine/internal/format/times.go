package format

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// units are the layouts for times that are written as a count since 1970.
var units = map[string]time.Duration{"unix": time.Second, "unixmilli": time.Millisecond, "unixmicro": time.Microsecond, "unixnano": time.Nanosecond}

// spreadsheetEpoch is day 0 of the layout "excel".
var spreadsheetEpoch = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)

func formatTime(t time.Time, layout string) string {
	if unit, ok := units[layout]; ok {
		return strconv.FormatInt(t.Unix()*int64(time.Second/unit)+int64(t.Nanosecond())/int64(unit), 10)
	}
	if layout == "excel" {
		_, shift := t.Zone()
		return strconv.FormatFloat(float64(t.UnixMilli()+1000*int64(shift)-spreadsheetEpoch.UnixMilli())/864e5, 'f', -1, 64)
	}
	return t.Format(layout)
}

// withClocks returns the layouts of the dates, each with every way of adding a time of day.
func withClocks(dates ...string) (layouts []string) {
	for _, date := range dates {
		layouts = append(layouts, date)
		for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM", " 3:04PM", " 3:04:05 pm", " 3:04 pm", " 3:04pm", ", 15:04:05", ", 15:04", ", 3:04:05 PM", ", 3:04 PM", ":15:04:05"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " -0700 MST", " UTC", " GMT"} {
				layouts = append(layouts, date+clock+zone)
			}
		}
	}
	return layouts
}

// A timeReader reads the times of one column.
type timeReader struct {
	layout string // if the user gave one
	zone   *time.Location
	// order returns which of day and month comes first in this column.
	order  func() reading
	latest string // the layout that fitted last
	lately string // the same, of a date that was rewritten
}

func (r *timeReader) read(text string) (time.Time, error) {
	if r.layout != "" {
		return r.readAs(r.layout, text)
	}
	if r.latest != "" {
		if t, err := time.ParseInLocation(r.latest, text, r.zone); err == nil {
			return t, nil
		}
	}
	if whole, _, _ := strings.Cut(text, "."); isDigits(whole) && isDigits(strings.Replace(text, ".", "", 1)) {
		return r.readNumber(text, len(whole))
	}
	if m := numericDate.FindStringSubmatch(text); m != nil {
		return r.readNumeric(m)
	}
	return r.try(commonLayouts(), &r.latest, text, text)
}

func (r *timeReader) try(layouts []string, fitted *string, text, original string) (time.Time, error) {
	if t, err := time.ParseInLocation(*fitted, text, r.zone); err == nil && *fitted != "" {
		return t, nil
	}
	if strings.ContainsAny(text, "0123456789") && len(text) < 64 {
		for _, layout := range layouts {
			if t, err := time.ParseInLocation(layout, text, r.zone); err == nil {
				*fitted = layout
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf(`%s is not a date that exists, or is spelled in an unusual way; give its layout, as in engine.TimeLayout("02 Jan 06 15h04")`, quote(original))
}

func (r *timeReader) readAs(layout, text string) (time.Time, error) {
	unit, counted := units[layout]
	if !counted && layout != "excel" {
		t, err := time.ParseInLocation(layout, text, r.zone)
		if err != nil {
			return t, fmt.Errorf("%s is not a time of the layout %q", quote(text), layout)
		}
		// Go takes an abbreviation that it does not know for UTC.
		if name, shift := t.Zone(); shift == 0 && name != "" && name != "UTC" && name != "GMT" && t.Location() != r.zone && !strings.Contains(layout, "07") {
			return t, fmt.Errorf(`the zone of %s is ambiguous; name it, as in engine.TimeZone("America/Chicago")`, quote(text))
		}
		return t, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && counted {
		each := int64(time.Second / unit)
		return time.Unix(n/each, n%each*int64(unit)).In(r.zone), nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if micros := n * float64(unit) / 1e3; err != nil || !(math.Abs(micros) < 1<<62) || !counted && !(n >= 61 && n < 3e6) {
		return time.Time{}, fmt.Errorf("%s is not a time of the layout %q", quote(text), layout)
	} else if counted {
		return time.UnixMicro(int64(math.Round(micros))).In(r.zone), nil
	}
	t := time.UnixMilli(spreadsheetEpoch.UnixMilli() + int64(math.Round(n*864e5))).UTC()
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), r.zone), nil
}

// readNumber reads a number that has only one sense as a time of this century.
func (r *timeReader) readNumber(text string, digits int) (time.Time, error) {
	compact, err := time.Time{}, strconv.ErrSyntax
	if digits >= 8 && digits <= 14 && digits%2 == 0 && (text[:2] == "19" || text[:2] == "20") {
		compact, err = time.ParseInLocation("20060102150405"[:digits], text, r.zone)
	}
	switch layout := unitByDigits[digits]; {
	case err == nil && layout == "":
		return compact, nil
	case err != nil && layout != "":
		return r.readAs(layout, text)
	}
	return time.Time{}, ambiguous(`the number %s could be several times; say which with engine.TimeLayout("unix"), ("unixmilli") or ("excel")`, text)
}

var unitByDigits = map[int]string{10: "unix", 13: "unixmilli", 16: "unixmicro", 19: "unixnano"}

// numericDate matches a date that has its year last, and whatever follows it.
var numericDate = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)((?:[ T,].*)?)$`)

// dateOrder returns what a text shows of the order of day and month.
func dateOrder(text string) reading {
	m := numericDate.FindStringSubmatch(text)
	if m == nil {
		return undecided
	}
	a, _ := strconv.Atoi(m[1])
	b, _ := strconv.Atoi(m[3])
	switch {
	case a <= 12 && b > 12 && b <= 31:
		return MonthFirst
	case b <= 12 && a > 12 && a <= 31 && len(m[4]) == 4: // 25/04/24 may have its year first
		return DayFirst
	}
	return undecided
}

func (r *timeReader) readNumeric(m []string) (time.Time, error) {
	text, day, month, year := m[0], m[1], m[3], m[4]
	order, own := r.order(), dateOrder(text)
	switch {
	case order == undecided && own != undecided:
		order = own
	case order == undecided && (m[2] == "." || len(year) == 4 && strings.TrimLeft(day, "0") == strings.TrimLeft(month, "0")):
		order = DayFirst // which dots always mean
	case order == undecided:
		return time.Time{}, ambiguous("%s may have the day or the month first; say which with engine.DayFirst() or engine.MonthFirst()", quote(text))
	case own != undecided && own != order:
		return time.Time{}, fmt.Errorf("%s has its day and month the other way round than the rest of the column", quote(text))
	}
	if order == MonthFirst {
		day, month = month, day
	}
	if len(year) == 2 && year < "69" { // as POSIX has it
		year = "20" + year
	} else if len(year) == 2 {
		year = "19" + year
	}
	return r.try(commonLayouts(), &r.lately, year+"-"+month+"-"+day+m[5], text)
}

var commonLayouts = sync.OnceValue(func() []string {
	return append(append([]string{time.RFC3339, time.DateTime}, withClocks("2006-01-02", "2006-1-2", "2006/1/2", "2006.1.2",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006",
		"Mon, 2 Jan 2006", "Monday, January 2, 2006", "2006年1月2日", "2006년 1월 2일")...), time.ANSIC, time.RubyDate, "20060102T150405Z0700", "20060102T150405")
})
