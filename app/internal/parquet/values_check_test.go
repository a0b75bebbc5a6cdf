package parquet

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// plainDecimal returns sign × 10^digits + add, in the bytes of a fixed-length leaf.
func plainDecimal(leaf format.SchemaElement, sign, digits, add int64) []byte {
	v := new(big.Int).Exp(big.NewInt(10), big.NewInt(digits), nil)
	v.Add(v.Mul(v, big.NewInt(sign)), big.NewInt(add))
	v.Mod(v, new(big.Int).Lsh(big.NewInt(1), uint(8*leaf.TypeLength)))
	return v.FillBytes(make([]byte, leaf.TypeLength))
}

func TestAnInvalidValueIsNamed(t *testing.T) {
	millis := leafElement(scalar.Type{Kind: scalar.Time, Unit: scalar.Millisecond})
	micros := leafElement(scalar.Type{Kind: scalar.Time, Unit: scalar.Microsecond})
	wide, widest := decimalElement(38), decimalElement(76)
	of32, of64 := plainNumber[int32], plainNumber[int64]
	for i, tc := range []struct {
		leaf      format.SchemaElement
		good, bad []byte
		cause     string
	}{
		{elementOf(scalar.String), plainText("é"), plainText("SECRET\xff"), "not UTF-8"},
		{millis, of32(0), of32(-1), "a time"},
		{millis, of32(86_399_999), of32(86_400_000), "a time"},
		{micros, of64(0), of64(-1), "a time"},
		{micros, of64(86_399_999_999), of64(86_400_000_000), "a time"},
		{decimalElement(3), of32(999), of32(1000), "more digits"},
		{decimalElement(10), of64(-9_999_999_999), of64(-10_000_000_000), "more digits"},
		{wide, plainDecimal(wide, 1, 38, -1), plainDecimal(wide, 1, 38, 0), "more digits"},
		{widest, plainDecimal(widest, 1, 76, -1), plainDecimal(widest, 1, 76, 0), "more digits"},
		{widest, plainDecimal(widest, -1, 76, 1), plainDecimal(widest, -1, 76, 0), "more digits"},
		{elementOf(scalar.Int8), of32(127), of32(128), "int8"},
		{elementOf(scalar.Int16), of32(-32768), of32(-32769), "int16"},
		{elementOf(scalar.Uint8), of32(255), of32(-1), "uint8"},
		{elementOf(scalar.Uint16), of32(65535), of32(65536), "uint16"},
	} {
		t.Run(fmt.Sprint(i, tc.cause), func(t *testing.T) {
			for _, indices := range [][]byte{nil, {0, 1}} {
				if err := readChecked(t, tc.leaf, indices, tc.good, tc.good); err != nil {
					t.Error(err)
				}
				err := readChecked(t, tc.leaf, indices, tc.good, tc.bad)
				expectRefusal(t, err, `"s.c"`, tc.cause)
				if strings.Contains(err.Error(), "SECRET") {
					t.Errorf("%q has the value", err)
				}
			}
		})
	}
}

func readChecked(t *testing.T, leaf format.SchemaElement, indices []byte, values ...[]byte) error {
	t.Helper()
	o := foreign{leaf: leaf, inStruct: true, values: values, indices: indices}
	g := o.decode(t, o.open(t))
	g.CheckValues()
	_, err := leafArray(g)
	return err
}

func TestWhichStringsAreChecked(t *testing.T) {
	text, bad := elementOf(scalar.String), plainText("\xff")
	expectRefusal(t, readChecked(t, text, nil, plainText("\xc3"), plainText("\xa9")), "not UTF-8")
	if err := readChecked(t, text, []byte{0, 0}, plainText("a"), bad); err != nil {
		t.Errorf("a dictionary's entry that no row has: %v", err)
	}
	if err := readChecked(t, elementOf(scalar.Binary), nil, bad); err != nil {
		t.Errorf("binary: %v", err)
	}
	o := foreign{leaf: text, values: [][]byte{bad}}
	if _, err := leafArray(o.decode(t, o.open(t))); err != nil {
		t.Errorf("left for a contract to check: %v", err)
	}
}

func BenchmarkCheckStrings(b *testing.B) {
	const word = "someone@example.com"
	data, offsets := []byte(strings.Repeat(word, batchRows)), make([]int32, batchRows+1)
	for i := range offsets {
		offsets[i] = int32(i * len(word))
	}
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if err := checkStrings(scalar.Type{Kind: scalar.String}, data, offsets); err != nil {
			b.Fatal(err)
		}
	}
}
