package console

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/holonomy-go/holonomy/ports"
)

func asUTF16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestValuesAreReadAsEditorsSaveThem(t *testing.T) {
	for _, file := range []string{
		"ann\n\nRenée", "ann\r\n\r\nRenée", "ann\r\rRenée", "\ufeffann\n\nRenée",
		asUTF16("ann\r\n\r\nRenée", unicode.LittleEndian, unicode.UseBOM),
		asUTF16("ann\n\nRenée", unicode.BigEndian, unicode.UseBOM),
	} {
		values, err := ReadValues("-", strings.NewReader(file))
		if err != nil || !slices.Equal(values, []string{"ann", "", "Renée"}) {
			t.Errorf("%q gave %q and %v", file, values, err)
		}
	}
}

func TestValuesThatWouldMatchNothingAreRefused(t *testing.T) {
	for file, says := range map[string]string{
		"ann\nRen\xe9e": "line 2 of standard input is not UTF-8",
		asUTF16("ann", unicode.LittleEndian, unicode.IgnoreBOM): "line 1",
		"\xff\xfea\x00\x00\xd8":                                 "line 1",
		strings.Repeat("\n", mostLines):                         "limit of a million",
	} {
		_, err := ReadValues("-", strings.NewReader(file))
		if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("%.20q gave %v", file, err)
		}
	}
}

func FuzzReadValues(f *testing.F) {
	f.Add("ann\r\nbob\r\n")
	f.Add("\xff\xfea\x00\r\x00")
	f.Add("\ufeff\xe9")
	f.Fuzz(func(t *testing.T, file string) {
		values, err := ReadValues("-", strings.NewReader(file))
		if err != nil {
			return
		}
		for _, v := range values {
			if !utf8.ValidString(v) || strings.ContainsAny(v, "\r\n\x00") {
				t.Errorf("got the value %q", v)
			}
		}
		saved := asUTF16(strings.Join(values, "\r\n")+"\r\n", unicode.LittleEndian, unicode.UseBOM)
		again, err := ReadValues("-", strings.NewReader(saved))
		if err != nil || !slices.Equal(again, append(values, "")) {
			t.Errorf("%q came back from UTF-16 as %q, with %v", values, again, err)
		}
	})
}
