package remote

import (
	"testing"
	"time"

	"github.com/runnel-go/runnel/internal/expect"
)

func TestEncodedZoneKeepsItsRules(t *testing.T) {
	locations := []*time.Location{time.UTC, time.FixedZone("", -3601)}
	for _, name := range []string{"Europe/Berlin", "Europe/Dublin", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"} {
		location, err := time.LoadLocation(name)
		expect.NoError(t, err)
		locations = append(locations, location)
	}
	for _, location := range locations {
		decoded, err := time.LoadLocationFromTZData(location.String(), encodeZone(location))
		expect.NoError(t, err)
		for _, year := range []int{-5, 1850, 1945, 2011, 2027, 2040, 2041, 9999} {
			for instant := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); instant.Year() == year; instant = instant.Add(time.Hour) {
				actual, expected := getZoneType(instant.In(decoded)), getZoneType(instant.In(location))
				if actual != expected {
					t.Fatalf("%s at %s: got %v, expected %v", location, instant, actual, expected)
				}
			}
		}
	}
}

// EncodeZone lets external tests create a time zone database.
var EncodeZone = encodeZone
