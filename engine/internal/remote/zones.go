package remote

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a TaskManager may have no time zone database

	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/source"
)

// timeZones are the client's rules, in TZif format, for the zones that a job is known to use.
type timeZones struct {
	LocalName string
	Local     []byte
	Named     map[string][]byte
}

// encodeZones returns the local zone and the TimeZone option of each source in nodes.
func encodeZones(nodes []*plan.Node) (timeZones, error) {
	zones := timeZones{LocalName: time.Local.String(), Local: encodeZone(time.Local), Named: map[string][]byte{}}
	for _, n := range nodes {
		name := getZoneName(n)
		location, err := time.LoadLocation(name)
		if err != nil {
			return zones, fmt.Errorf("%s: %w", n.Label(), err)
		}
		if location != time.UTC && location != time.Local {
			zones.Named[name] = encodeZone(location)
		}
	}
	return zones, nil
}

func getZoneName(n *plan.Node) string {
	files, _ := n.Source.(source.Files)
	switch f := files.Format.(type) {
	case format.CSV:
		return f.Zone
	case format.JSON:
		return f.Zone
	}
	return ""
}

// install makes this process use the zones, which it stores under directory.
// It must run before the first [time.LoadLocation], which reads ZONEINFO once.
func (z timeZones) install(directory string) error {
	local, err := time.LoadLocationFromTZData(z.LocalName, z.Local)
	if err != nil {
		return fmt.Errorf("loading the client's time zone %s: %w", z.LocalName, err)
	}
	_ = time.Local.String() // its lazy initialization would overwrite the assignment
	*time.Local = *local
	if len(z.Named) == 0 {
		return nil
	}
	for name, data := range z.Named {
		path := filepath.Join(directory, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
	}
	return errors.Join(err, os.Setenv("ZONEINFO", directory))
}

// A zoneType is a local time type of TZif.
type zoneType struct {
	abbreviation string
	offset       int
	isDST        bool
}

func getZoneType(t time.Time) zoneType {
	abbreviation, offset := t.Zone()
	return zoneType{abbreviation, offset, t.IsDST()}
}

// encodeZone returns the transitions of location in the years 1 to 9999, in version 2 of TZif.
func encodeZone(location *time.Location) []byte {
	var times, typeIndexes []byte
	t := time.Time{}.In(location)
	types := []zoneType{getZoneType(t)}
	addTransition := func(seconds int64, typeIndex int) {
		times, typeIndexes = binary.BigEndian.AppendUint64(times, uint64(seconds)), append(typeIndexes, byte(typeIndex))
	}
	addTransition(math.MinInt64, 0)
	for previous := types[0]; t.Year() <= 9999; {
		_, end := t.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(t) { // ZoneBounds ends a leap year one day early
			end = t.Add(24 * time.Hour)
		}
		t = end
		current := getZoneType(t)
		if !slices.Contains(types, current) {
			types = append(types, current)
		}
		if current != previous {
			addTransition(t.Unix(), slices.Index(types, current))
		}
		previous = current
	}

	var records []byte
	var abbreviations string
	for _, zone := range types {
		if !strings.Contains(abbreviations, zone.abbreviation+"\x00") {
			abbreviations += zone.abbreviation + "\x00"
		}
		dstFlag := byte(0)
		if zone.isDST {
			dstFlag = 1
		}
		records = binary.BigEndian.AppendUint32(records, uint32(zone.offset))
		records = append(records, dstFlag, byte(strings.Index(abbreviations, zone.abbreviation+"\x00")))
	}
	return slices.Concat(encodeZoneHeader(0, 0, 0), // the block of version 1 is empty
		encodeZoneHeader(len(typeIndexes), len(types), len(abbreviations)), times, typeIndexes, records, []byte(abbreviations))
}

func encodeZoneHeader(transitionCount, typeCount, abbreviationBytes int) []byte {
	header := append([]byte("TZif2"), make([]byte, 15)...)
	for _, count := range []int{0, 0, 0, transitionCount, typeCount, abbreviationBytes} { // no indicators and no leap seconds
		header = binary.BigEndian.AppendUint32(header, uint32(count))
	}
	return header
}
