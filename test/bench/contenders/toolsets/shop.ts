import { type Integer, Tool, Toolset } from 'toolhand';
import { Work } from './work';

/* The same ten definitions as `shop` in ../zod-tools.mts. */

@Toolset()
export class Tools {
  constructor(private readonly work: Work) {}

  /**
   * Look up an order.
   * @param orderId As printed on the receipt
   */
  @Tool() getOrder(orderId: string) {
    return this.work.execute({ orderId });
  }
  /** Search the catalogue. */
  @Tool() searchProducts(query: string, /** @minimum 1 @maximum 50 */ limit: Integer = 10, category?: string) {
    return [query, limit, category];
  }
  /** Put a product in the basket. */
  @Tool() addToBasket(sku: string, count: Integer) {
    return [sku, count];
  }
  /** Show the basket. */
  @Tool() viewBasket() {}
  /** Set the delivery address. */
  @Tool() setAddress(street: string, city: string, postcode: string, note?: string) {
    return [street, city, postcode, note];
  }
  /** Choose the delivery speed. */
  @Tool() setDelivery(speed: 'standard' | 'express' | 'pickup') {
    return speed;
  }
  /** Return products. */
  @Tool() returnItems(orderId: string, items: { sku: string; count: Integer }[]) {
    return [orderId, items];
  }
  /** Rate a product. */
  @Tool() rate(sku: string, /** @minimum 1 @maximum 5 */ stars: Integer, comment: string | null) {
    return [sku, stars, comment];
  }
  /** Open a support ticket. */
  @Tool() openTicket(subject: string, urgent: boolean) {
    return [subject, urgent];
  }
  /** Convert a price. */
  @Tool() convert(amount: number, /** ISO 4217 code */ currency: string) {
    return [amount, currency];
  }
}
