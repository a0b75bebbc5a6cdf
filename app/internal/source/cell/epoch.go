package cell

import (
	"errors"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

var (
	errNoEpoch = remedy.New("is a bare number, not a timestamp; "+
		"if it counts from 1970, give the epoch unit: s, ms, us or ns", remedy.Epoch)
	errOtherEpoch = remedy.New("is outside the years 1 to 9999 in the epoch unit that was given; check that",
		remedy.Epoch)
)

var unitNames = map[string]scalar.Unit{
	"s": scalar.Second, "ms": scalar.Millisecond, "us": scalar.Microsecond, "ns": scalar.Nanosecond,
}

// SetEpoch makes a number in a timestamp column count s, ms, us or ns from 1970. An empty unit changes nothing.
func (p *Parser) SetEpoch(unit string) error {
	p.epoch, p.hasEpoch = unitNames[strings.ToLower(unit)]
	if unit != "" && !p.hasEpoch {
		err := ports.Errorf(ports.ErrInvalid, "unknown epoch unit %q; give s, ms, us or ns", unit)
		return remedy.With(err, remedy.Epoch)
	}
	return nil
}

// HasEpoch reports whether numbers are read as timestamps.
func (p *Parser) HasEpoch() bool { return p.hasEpoch }

// Instant is [Parser.Timestamp] for a text that may also be a count from 1970.
func (p *Parser) Instant(text []byte, syntax Syntax, unit scalar.Unit, zone *time.Location) (int64, error) {
	if p.hasEpoch || syntax == JSON { // 20260131 is then a number, and not a date
		if n, err := p.number(text, syntax, false); err == nil {
			return p.sinceEpoch(n, syntax, unit)
		} else if !errors.Is(err, errNumber) {
			return 0, err
		}
	}
	units, err := p.Timestamp(text, unit, zone)
	if err != nil {
		if _, isNumber := p.scan(text, '.'); isNumber {
			return 0, errNoEpoch
		}
	}
	return units, err
}

func (p *Parser) sinceEpoch(n number, syntax Syntax, unit scalar.Unit) (int64, error) {
	const (
		firstSecond, lastSecond = -62135596800, 253402300799 // of the years 1 and 9999
		spreadsheetDigits       = 6                          // as in 1.64266E+12
	)
	if !p.hasEpoch {
		return 0, errNoEpoch
	}
	if syntax == Local && n.exponent > 0 && len(n.digits) <= spreadsheetDigits {
		return 0, errAbbreviated
	}
	w, err := n.magnitude(scalar.MaxPrecision, 3*(int(unit)-int(p.epoch)))
	if errors.Is(err, errFraction) || errors.Is(err, errScale) {
		return 0, errTooFine
	}
	limit := uint64(1<<63 - 1)
	if n.negative {
		limit++
	}
	if err != nil || w != (Wide{w[0]}) || w[0] > limit {
		return 0, remedy.With(errRange, remedy.Epoch)
	}
	units := int64(w[0])
	if n.negative {
		units = -units
	}
	if seconds := units / unit.PerSecond(); seconds < firstSecond || seconds > lastSecond {
		return 0, errOtherEpoch
	}
	return units, nil
}
