package columns

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
)

// stars stand for what is hidden of a string, however long that is.
const stars = "***"

// A Masker hides what a reader may not see. It is safe for concurrent use.
type Masker struct {
	schema *arrow.Schema
	plans  []maskPlan
	secret []byte
}

type maskPlan struct {
	mask     policy.Mask // 0 for a column whose parts differ
	from     scalar.Type
	to       arrow.DataType
	children []maskPlan
}

// NewMasker turns a view's stored columns into its masked ones. secret is the key of the hashes.
func NewMasker(view *access.View, secret []byte) *Masker {
	plans := planMasks(nil, view.Stored, view.Masked, view.Masks)
	return &Masker{schema: schema.Arrow(view.Masked), plans: plans, secret: secret}
}

func planMasks(parent contract.Path, stored, masked []contract.Column, masks map[string]policy.Mask) []maskPlan {
	var plans []maskPlan
	for i, c := range stored {
		path := parent.Child(c.Name)
		p := maskPlan{mask: masks[path.Key()], from: c.Type, to: schema.Type(masked[i])}
		p.children = planMasks(path, c.Children, masked[i].Children, masks)
		hidesPart := slices.ContainsFunc(p.children, func(child maskPlan) bool {
			return child.mask != policy.Plaintext
		})
		if p.mask == 0 && !hidesPart {
			p.mask = policy.Plaintext
		}
		plans = append(plans, p)
	}
	return plans
}

// Apply masks a batch that [Conform] made for the original columns. It does not look at redacted ones.
func (m *Masker) Apply(mem memory.Allocator, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	return build(m.schema, int(batch.NumRows()), func(i int) arrow.ArrayData { return m.mask(mem, m.plans[i], batch.Column(i)) })
}

func (m *Masker) mask(mem memory.Allocator, p maskPlan, arr arrow.Array) arrow.ArrayData {
	switch {
	case p.mask == policy.Plaintext:
		arr.Data().Retain()
		return arr.Data()
	case p.mask == policy.Redact && p.from.Kind == scalar.String:
		return constant(mem, p.from, scalar.Value{Bytes: stars}, arr.Len())
	case p.mask == policy.Redact, p.mask == policy.Null:
		return nulls(mem, p.to, arr.Len())
	case p.mask == policy.Hash:
		return m.hash(mem, p.from, arr)
	case p.mask == policy.Last4:
		return mapToText(mem, arr, last4)
	case p.mask == policy.EmailDomain:
		return mapToText(mem, arr, emailDomain)
	case p.mask == policy.Year:
		return years(mem, p.from, arr)
	}
	parts, _ := childrenOf(arr, nil)
	children := make([]arrow.ArrayData, len(parts))
	for i, part := range parts {
		children[i] = m.mask(mem, p.children[i], part)
	}
	if pairs, ok := p.to.(*arrow.MapType); ok {
		children = []arrow.ArrayData{assemble(pairs.Elem(), parts[0].Len(), 0, []*memory.Buffer{nil}, children)}
	}
	for _, child := range children {
		defer child.Release()
	}
	return array.NewData(p.to, arr.Len(), arr.Data().Buffers(), children, arr.NullN(), 0)
}

func (m *Masker) hash(mem memory.Allocator, t scalar.Type, arr arrow.Array) arrow.ArrayData {
	mac := hmac.New(sha256.New, m.secret)
	return mapToText(mem, arr, func(stored string) string {
		mac.Reset()
		mac.Write([]byte(t.Format(schema.Value(t, []byte(stored)))))
		return hex.EncodeToString(mac.Sum(nil))
	})
}

func last4(text string) string {
	const shown, shortest = 4, 8
	if utf8.RuneCountInString(text) < shortest {
		return stars
	}
	start := len(text)
	for range shown {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return stars + text[start:]
}

func emailDomain(text string) string {
	at := strings.LastIndexByte(text, '@')
	if at < 0 {
		return stars
	}
	return stars + text[at:]
}

// mapToText makes strings that share no memory with arr. Null stays null.
func mapToText(mem memory.Allocator, arr arrow.Array, show func(stored string) string) arrow.ArrayData {
	if arr.NullN() == arr.Len() {
		return nulls(mem, arrow.BinaryTypes.String, arr.Len())
	}
	stored := textAt(arr)
	texts := array.NewStringBuilder(mem)
	defer texts.Release()
	for row := range arr.Len() {
		if arr.IsNull(row) {
			texts.AppendNull()
		} else {
			texts.Append(show(stored(row)))
		}
	}
	out := texts.NewArray()
	defer out.Release()
	out.Data().Retain()
	return out.Data()
}
