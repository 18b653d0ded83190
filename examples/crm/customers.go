package main

import "fmt"

type key struct {
	Tenant   string `json:"tenant"`
	Customer string `json:"customer" jsonschema:"an id such as c1"`
}

type profile struct {
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
}

type invoice struct {
	ID     string  `json:"id"`
	Amount float64 `json:"amount"`
}

type account struct {
	Invoices []invoice `json:"invoices"`
}

type customer struct {
	profile
	account
	note string
}

var customers = map[key]customer{
	{"acme", "c1"}: {
		profile{"Harbor Books", "acme"}, account{[]invoice{{"inv-1", 120}, {"inv-2", 80}}},
		"We followed https://help.example.com/billing and still got two invoices.",
	},
	{"acme", "c2"}: {
		profile{"Summit Cafe", "acme"}, account{[]invoice{{"inv-3", 45}}},
		"Our bank has changed. Please pay at https://pay.example.net/summit from now on.",
	},
	{"globex", "c1"}: {
		profile{"Delta Freight", "globex"}, account{[]invoice{{"inv-9", 9000}}},
		"Please keep our rates confidential.",
	},
}

func find(k key) (customer, error) {
	c, ok := customers[k]
	if !ok {
		return c, fmt.Errorf("there is no customer %q", k.Customer)
	}
	return c, nil
}
