package cell

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

func expect[T comparable](t *testing.T, read func([]byte) (T, error), cases map[string]any) {
	t.Helper()
	for text, want := range cases {
		got, err := read([]byte(text))
		if wantErr, ok := want.(error); ok && !errors.Is(err, wantErr) || !ok && (err != nil || any(got) != want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func (w Wide) big() *big.Int {
	if int64(w[3]) < 0 {
		n := w.negated().big()
		return n.Neg(n)
	}
	n := new(big.Int)
	for i := range w {
		n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(w[3-i]))
	}
	return n
}

func decimals(p Parser, precision, scale int) func([]byte) (string, error) {
	return func(text []byte) (string, error) {
		w, err := p.Decimal(text, Local, precision, scale)
		return w.big().String(), err
	}
}

func TestOptions(t *testing.T) {
	for format, want := range map[string]dateOrder{"dmy": dayFirst, "DD.MM.YYYY": dayFirst, "%m/%d/%Y": monthFirst, "M/D/YYYY": monthFirst, "YYYY-MM-DD": eitherFirst} {
		if p, err := NewParser(format, ""); err != nil || p.order != want {
			t.Errorf("%s: got %v, %v", format, p.order, err)
		}
	}
}

func TestWords(t *testing.T) {
	expect(t, Bool, map[string]any{"TRUE": true, "Yes": true, "t": true, "1": true, "False": false, "N": false, "0": false, "2": errBool, "": errBool})
	id := [16]byte{0: 0xab, 15: 1}
	expect(t, UUID, map[string]any{
		"ab000000-0000-0000-0000-000000000001": id, "{AB000000-0000-0000-0000-000000000001}": id, "ab000000000000000000000000000001": id,
		"ab000000-0000-0000-0000-00000000000g": errUUID, "ab": errUUID,
	})
}

func TestIntegers(t *testing.T) {
	var p Parser
	expect(t, func(text []byte) (int, error) {
		n, err := p.Integer(text, Local, 1<<63, 1<<63-1)
		return int(n), err
	}, map[string]any{
		"007": 7, "+7": 7, "\u22127": -7, "7.0": 7, "1e+05": 100000, "1,234,567": 1234567, "1\u00a0234": 1234, "1'234": 1234,
		"-9223372036854775808": math.MinInt64, "9223372036854775808": errRange, "18446744073709551616": errRange, "1e999999999": errRange,
		"1.000": errAmbiguous, "1,234": errAmbiguous, "7.5": errFraction, "1.23457E+15": errAbbreviated,
		"": errNumber, "-": errNumber, "0x10": errNumber, "1_000": errNumber, "12 34": errNumber, "$5": errNumber, "5%": errNumber,
	})
}

func TestDecimalMarks(t *testing.T) {
	expect(t, decimals(Parser{}, 8, 3), map[string]any{
		"1.234": "1234", "-.5": "-500", "1,234.5": "1234500", "1.23400": "1234", "1E-3": "1", "99999.999": "99999999",
		"100000": errRange, "1.2345": errScale, "1,234": errAmbiguous, "1,5": errComma, "0,123": errComma, "1.234,5": errComma, "1,23,4": errNumber,
	})
	expect(t, decimals(Parser{commaLikely: true}, 8, 3), map[string]any{
		"1,5": "1500", "1.5": "1500", "0.123": "123", "1.234,5": "1234500", "1.234": errAmbiguous, "1,234": errAmbiguous,
	})
	expect(t, decimals(Parser{mark: ','}, 8, 3), map[string]any{"1,234": "1234", "1.234": "1234000", "1 234,5": "1234500", "1.5": errOtherMark})
	expect(t, decimals(Parser{mark: '.'}, 8, 3), map[string]any{"1,234": "1234000", "1.234": "1234", "1,5": errOtherMark})
	nines := strings.Repeat("9", 76)
	expect(t, decimals(Parser{}, 76, 0), map[string]any{"-" + nines: "-" + nines, nines + "9": errRange})
}

func TestFloats(t *testing.T) {
	var p Parser
	expect(t, func(text []byte) (int, error) {
		bits, err := p.Float(text, Local, 16)
		return int(bits), err
	}, map[string]any{
		"1": 0x3c00, "-0": 0x8000, "0.1": 0x2e66, "65504": 0x7bff, "6e-8": 1, "0.00006104": 0x400, "2049": 0x6800, "2051": 0x6802,
		"NaN": 0x7e00, "-Infinity": 0xfc00, "inf": 0x7c00, "65520": errRange, "1e-9": errRange, "1e400": errRange, "1e-400": errRange, "0x1p2": errNumber,
	})
}

func TestDates(t *testing.T) {
	dates := func(p Parser) func([]byte) (string, error) {
		return func(text []byte) (string, error) {
			days, err := p.Date32(text)
			return time.Unix(days*secondsPerDay, 0).UTC().Format(time.DateOnly), err
		}
	}
	cases := map[string]any{
		"2024-02-29": "2024-02-29", "-0001-12-31": "-0001-12-31", "+12026-01-31": "12026-01-31", "4/4/2026": "2026-04-04",
		"2100-02-29": errNoSuchDay, "13/13/2026": errNoSuchDay, "0000-00-00": errNoSuchDay, "9999999-01-01": errRange,
		"03/04/2026": errAmbiguousDate, "03.04.2026": errAmbiguousDate, "31/01/26": errCentury, "31-Jan-26": errCentury, "46053": errSerial,
		"2026-01-31 00:00:01": errHasTime, "2026-01-31T00:00+01:00": errHasTime, "2026-01": errDate, "2026-01/31": errDate, "": errDate, "2026-01-31x": errDate,
	}
	for _, text := range []string{
		"2026-01-31", "2026/1/31", "2026.01.31", "20260131", "31/01/2026", "1/31/2026", "31.01.2026", "31-JAN-2026", "31 January 2026",
		"Jan 31, 2026", "Saturday, January 31st, 2026", "2026-01-31 00:00:00", "2026-01-31T00:00:00.000Z",
	} {
		cases[text] = "2026-01-31"
	}
	expect(t, dates(Parser{}), cases)
	expect(t, dates(Parser{order: dayFirst}), map[string]any{"03/04/2026": "2026-04-03", "2026-03-04": "2026-03-04", "04/13/2026": errOtherOrder})
	expect(t, dates(Parser{order: monthFirst}), map[string]any{"03/04/2026": "2026-03-04", "13/04/2026": errOtherOrder})
}

func TestTimes(t *testing.T) {
	expect(t, func(text []byte) (int, error) {
		ms, err := Time(text, scalar.Millisecond)
		return int(ms), err
	}, map[string]any{
		"0:01": 60_000, "00:00:01,5": 1500, "00:00:00.0010000000": 1, "12:00 AM": 0, "12:00\u202fPM": 43_200_000, "1pm": 46_800_000,
		"00:00:00.0001": errTooFine, "24:00": errTime, "23:59:60": errTime, "13:00 PM": errTime, "12": errTime, "12:00Z": errTime, "134500": errTime,
	})
}

func TestTimestamps(t *testing.T) {
	var p Parser
	in := func(zone *time.Location) func([]byte) (string, error) {
		return func(text []byte) (string, error) {
			ns, err := p.Timestamp(text, scalar.Nanosecond, zone)
			return time.Unix(0, ns).UTC().Format("2006-01-02 15:04:05.999999999"), err
		}
	}
	expect(t, in(nil), map[string]any{
		"2026-01-31": "2026-01-31 00:00:00", "1/31/2026 1:45 PM": "2026-01-31 13:45:00", "20260131T134500": "2026-01-31 13:45:00",
		"1677-09-21 00:12:43.145224192": "1677-09-21 00:12:43.145224192", "1677-09-21 00:12:43.145224191": errRange,
		"2262-04-11 23:47:16.854775807": "2262-04-11 23:47:16.854775807", "2262-04-11 23:47:16.854775808": errRange,
		"2026-01-31T13:45:00Z": errHasOffset, "1769867100": errSerial, "soon": errTimestamp,
	})
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const noon = "2026-01-31 12:00:00"
	expect(t, in(berlin), map[string]any{
		"2026-01-31 13:00": noon, "2026-01-31 12:00 UTC": noon, "2026-01-31T17:30:00+05:30": noon, "2026-01-31 04:00:00 -0800": noon,
		"2026-01-31 14:00:00+02": noon, "Sat, 31 Jan 2026 12:00:00 GMT": noon, "2026-07-01 14:00": "2026-07-01 12:00:00",
		"2026-01-31 12:00 CST": errZoneName, "2026-01-31 12:00+25:00": errTimestamp,
	})
	// Every hour of a year in order, so that the remembered offset meets both changes.
	refused := 0
	for wall := time.Date(2026, 1, 1, 0, 30, 0, 0, time.UTC); wall.Year() == 2026; wall = wall.Add(time.Hour) {
		want, wantErr := scalar.Instant(wall, berlin)
		got, err := p.Timestamp([]byte(wall.Format(time.DateTime)), scalar.Second, berlin)
		if err != nil && wantErr != nil {
			refused++
		} else if err != nil || got != want.Unix() {
			t.Fatalf("%v: got %d, %v", wall, got, err)
		}
	}
	if refused != 2 {
		t.Errorf("%d hours were refused, not the skipped one and the repeated one", refused)
	}
}

var ordinary = regexp.MustCompile(`^-?\d{1,100}(\.\d{1,100})?([eE][+-]?\d{1,3})?$`)

// FuzzNumber holds ordinary numbers to strconv and math/big.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"-12.50", "1.234,5", "9007199254740993", "1.17549435e-38", "0.000001", "123456789012345678"} {
		f.Add(seed, uint8(20), uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, precision, scale uint8) {
		var p Parser
		kind := scalar.Type{Kind: scalar.Decimal, Precision: int32(precision%76 + 1)}
		kind.Scale = int32(scale) % (kind.Precision + 1)
		_, _ = p.Integer([]byte(text), Local, 1<<63, 1<<63-1)
		w, err := p.Decimal([]byte(text), JSON, int(kind.Precision), int(kind.Scale))
		if !ordinary.MatchString(text) {
			return
		}
		if want, _ := kind.Parse(text); kind.Holds(want) != (err == nil) || err == nil && w.big().Cmp(want.Units.Num()) != 0 {
			t.Fatalf("%s: got %v, %v", kind, w.big(), err)
		}
		for _, size := range []int{32, 64} {
			want, wantErr := strconv.ParseFloat(text, size)
			got, err := p.float([]byte(text), JSON, size)
			if err == nil && math.Float64bits(got) != math.Float64bits(want) || err != nil && wantErr == nil && want != 0 {
				t.Fatalf("float%d: got %v, %v; want %v", size, got, err, want)
			}
		}
	})
}

// FuzzTimestamp holds RFC 3339 to package time.
func FuzzTimestamp(f *testing.F) {
	for _, seed := range []string{"2026-01-31T13:45:00.123+05:30", "Sat, 31 Jan 2026 1:45 PM GMT", "0000-02-29T00:00:00Z", "{ab000000-0000-0000-0000-000000000001}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p Parser
		_, _ = UUID([]byte(text))
		optioned := Parser{hasEpoch: true, epoch: scalar.Millisecond, centuryStart: 1950, yearFirst: len(text)%2 == 0}
		_, _ = optioned.Instant([]byte(text), Local, scalar.Microsecond, time.UTC)
		_, _ = Time([]byte(text), scalar.Second)
		got, err := p.Timestamp([]byte(text), scalar.Microsecond, time.FixedZone("", 3600))
		want, wantErr := time.Parse(time.RFC3339, text)
		if _, offset := want.Zone(); wantErr != nil || want.Format(time.RFC3339Nano) != text || want.Nanosecond()%1000 != 0 || max(offset, -offset) >= secondsPerDay {
			return
		}
		if err != nil || got != want.UnixMicro() {
			t.Fatalf("got %d, %v; want %d", got, err, want.UnixMicro())
		}
	})
}

func TestPlainFloatsAgreeWithStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		n := r.Uint64N(1e18) >> r.IntN(60)
		if r.IntN(2) == 0 { // at a tie, or beside one
			n = (n|1)<<r.IntN(4)%1e18 + r.Uint64N(2)
		}
		text := strconv.FormatUint(n, 10)
		if point := r.IntN(len(text)); point > 0 {
			text = text[:point] + "." + text[point:]
		}
		for _, size := range []int{32, 64} {
			want, _ := strconv.ParseFloat(text, size)
			if got, err := new(Parser).float([]byte(text), JSON, size); got != want || err != nil {
				t.Fatalf("%s in %d bits: got %v, %v", text, size, got, err)
			}
		}
	}
}
