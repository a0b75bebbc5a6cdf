package source

import (
	"errors"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/holonomy-go/holonomy/ports"
)

func TestZstd(t *testing.T) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	frame := func(text string) string { return string(encoder.EncodeAll([]byte(text), nil)) }
	const skippable = "\x50\x2a\x4d\x18\x01\x00\x00\x00x"
	check(t, CSV, people(t), map[string]reading{
		"two frames":     {text: frame("id\n1") + frame("2\n"), rows: list("12")},
		"as pzstd saves": {text: skippable + frame("id\n12\n"), rows: list("12")},
	})
	whole := frame("id\n" + strings.Repeat("1\n", 1000))
	for size := 4; size < len(whole); size++ {
		got, err := readBlocks(t, strings.NewReader(whole[:size]), CSV, people(t), Options{}, blockSize)
		if !errors.Is(err, ports.ErrCorrupt) || !strings.Contains(got.Err, "zstd") {
			t.Errorf("cut to %d bytes: got %v", size, err)
		}
	}
}

func TestAWorkbookIsToldToBeSavedAsCSV(t *testing.T) {
	var errs []error
	for _, name := range list("a.xlsx", "a.XLS", "a.ods") {
		_, err := Detect(name, "")
		errs = append(errs, err)
	}
	for _, content := range list("PK\x03\x04\x14\x00", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1") {
		_, _, err := Infer(strings.NewReader(content), CSV, Options{})
		errs = append(errs, err)
	}
	for _, err := range errs {
		if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), " as CSV") {
			t.Errorf("got %v", err)
		}
	}
}
