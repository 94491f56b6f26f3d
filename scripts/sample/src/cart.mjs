/** The price of all the items, in cents. */
export function total(items) {
  const prices = items.map((item) => item.price * item.count);
  return prices.reduce((sum, price) => sum + price);
}

export function format(cents) {
  return `$${(cents / 100).toFixed(2)}`;
}
