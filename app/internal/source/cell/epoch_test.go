package cell

import (
	"errors"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

func TestEpochs(t *testing.T) {
	for _, c := range []struct {
		epoch, text string
		syntax      Syntax
		unit        scalar.Unit
		want        int64
		err         error
	}{
		{"s", "1642661551", Local, scalar.Second, 1642661551, nil},
		{"s", "1642661551.25", JSON, scalar.Microsecond, 1642661551250000, nil},
		{"s", "1.64266155E9", JSON, scalar.Second, 1642661550, nil},
		{"s", "20260131", Local, scalar.Second, 20260131, nil},
		{"s", "1970-01-02", Local, scalar.Second, 86400, nil},
		{"MS", "-1000", Local, scalar.Second, -1, nil},
		{"us", "0", Local, scalar.Nanosecond, 0, nil},
		{"ns", "-9223372036854775808", Local, scalar.Nanosecond, -1 << 63, nil},
		{"ns", "253402300799000000000", Local, scalar.Second, 253402300799, nil},
		{"ns", "9223372036854775808", Local, scalar.Nanosecond, 0, errRange},
		{"ms", "1642661551001", Local, scalar.Second, 0, errTooFine},
		{"ms", "1.64266E+12", Local, scalar.Second, 0, errAbbreviated},
		{"s", "1642661551000", Local, scalar.Second, 0, errOtherEpoch},
		{"", "1642661551", Local, scalar.Second, 0, errNoEpoch},
		{"", "1642661551.5", Local, scalar.Second, 0, errNoEpoch},
		{"", "20260131", JSON, scalar.Second, 0, errNoEpoch},
		{"", "19700102", Local, scalar.Second, 86400, nil},
	} {
		var p Parser
		if err := p.SetEpoch(c.epoch); err != nil {
			t.Fatal(err)
		}
		if got, err := p.Instant([]byte(c.text), c.syntax, c.unit, nil); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s in %q: got %d, %v; want %d, %v", c.text, c.epoch, got, err, c.want, c.err)
		}
	}
}

func TestTwoDigitYears(t *testing.T) {
	for _, c := range []struct {
		start            int
		order, text, iso string
		err              error
	}{
		{1950, "", "1/31/50", "1950-01-31", nil},
		{1950, "", "12/31/49", "2049-12-31", nil},
		{1950, "", "31-Jan-26", "2026-01-31", nil},
		{1950, "", "Jan 31, 99", "1999-01-31", nil},
		{1900, "DMY", "03.04.05", "1905-04-03", nil},
		{2000, "MDY", "03/04/05", "2005-03-04", nil},
		{2000, "YMD", "03/04/05", "2003-04-05", nil},
		{2000, "YMD", "26-Jan-31", "2026-01-31", nil},
		{2000, "YMD", "26-Jan-2031", "2031-01-26", nil},
		{2000, "DMY", "29/02/00", "2000-02-29", nil},
		{1900, "DMY", "29/02/00", "", errNoSuchDay},
		{2000, "", "26-01-31", "", errAmbiguousYear},
		{2000, "", "3/4/05", "", errAmbiguousDate},
		{0, "DMY", "31/01/26", "", errCentury},
	} {
		p, err := NewParser(c.order, "")
		if err = errors.Join(err, p.SetCenturyStart(c.start)); err != nil {
			t.Fatal(err)
		}
		days, err := p.Date32([]byte(c.text))
		got := time.Unix(days*secondsPerDay, 0).UTC().Format(time.DateOnly)
		if !errors.Is(err, c.err) || err == nil && got != c.iso {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestAZoneNameMayFollowAnOffset(t *testing.T) {
	for ending, isRead := range map[string]bool{
		" +0100 CET": true, "+01:00[Europe/Paris]": true, "+01:00 Europe/Paris": true, " +0100 +01": true,
		" GMT+0100 (Central European Time)": true, "+01 WAT": true,
		" CET": false, "+01 BC": false, "+01 BCE": false, "+01 (BC)": false, "+01 PM": false, "+0100 +02": false,
		"+01:00[u-ca=hebrew]": false, "+01 CET x": false,
	} {
		got, err := new(Parser).Timestamp([]byte("1970-01-01 02:00:00"+ending), scalar.Second, time.UTC)
		if (err == nil) != isRead || isRead && got != 3600 {
			t.Errorf("%q: got %d, %v", ending, got, err)
		}
	}
	got, err := new(Parser).Timestamp([]byte("1970-01-01T02:00Z[UTC]"), scalar.Second, time.UTC)
	if got != 7200 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}
