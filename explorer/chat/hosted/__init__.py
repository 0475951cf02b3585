"""Count a request as OpenAI, Anthropic or Google bills it."""

from explorer.chat.hosted.bill import Bill, Item
from explorer.chat.hosted.model import HostedModel, choose_model, find_model

__all__ = ["Bill", "HostedModel", "Item", "choose_model", "find_model"]
