"""E-mail, as EML or Outlook's MSG: a page for the message, then the pages of each attachment."""

import datetime
import email
import email.policy
import mimetypes
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from typing import Any, NamedTuple

from signoff.state.documents import Heading, Page
from signoff.state.errors import BadInput
from signoff.tools.documents.content import Content, line
from signoff.tools.documents.sheets import OLE
from signoff.tools.documents.webpage import read_markup
from signoff.tools.text import decode

_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")


class Mail(NamedTuple):
    headers: dict[str, Any]
    sent: datetime.datetime | None
    bodies: list[Page]
    attachments: list[tuple[str, bytes]]


def read_mail(data: bytes, name: str, read: Callable[[bytes, str], Content | None]) -> Content:
    """`read` reads an attachment, and gives None for one that is no document, such as a logo."""
    mail = _outlook(data, name) if data.startswith(OLE) else _mime(data, name)
    date, subject = mail.sent.date() if mail.sent else None, line(str(mail.headers["Subject"] or ""))
    top = "\n".join(f"{key}: {line(str(value))}" for key, value in {**mail.headers, "Date": date}.items() if value)
    text = "\n\n".join(filter(None, [top, *(body.text.strip("\n") for body in mail.bodies)]))
    pages = [Page(text=text, headings=(Heading(text=subject, level=1, start=0),) if subject else ())]
    unread: list[str] = []
    for title, attached in mail.attachments:
        try:
            content = read(attached, title := line(title))
        except BadInput as error:
            unread.append(str(error))
            continue
        if content:
            pages += [_within(title, page) for page in content.pages]
            unread += [*content.unread, *(f"Page {number} of {title} is illegible." for number in content.scanned)]
    return Content(pages, subject, date, unread=tuple(unread))


def _within(title: str, page: Page) -> Page:
    """The page with the attachment's name in each heading, so that a citation leads to it."""
    inner = [Heading(text=f"{title}: {each.text}", level=each.level + 1, start=each.start) for each in page.headings]
    return page.model_copy(update={"headings": (Heading(text=title, level=1, start=0), *inner)})


def _mime(data: bytes, name: str) -> Mail:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default)
    headers = {key: message[key] for key in ("From", "To", "Cc", "Subject")}
    mail = Mail(headers, getattr(message["Date"], "datetime", None), [], [])
    for part in _shown_parts(message):
        kind, title = part.get_content_type(), part.get_filename()
        payload: Any = part.get_payload(decode=True) or b""
        if kind == "message/rfc822":
            mail.attachments.append((f"{(title or 'message').removesuffix('.eml')}.eml", part.get_content().as_bytes()))
        elif kind in ("text/plain", "text/html") and not (title or part.is_attachment()):
            text = decode(payload, name, part.get_content_charset())
            if str(part.get_param("format")).lower() == "flowed":
                text = text.replace(" \n", "" if str(part.get_param("delsp")).lower() == "yes" else " ")
            mail.bodies.extend(read_markup(text, name).pages if kind == "text/html" else [Page(text=text)])
        elif part.get_content_subtype() not in _SIGNATURES:
            if kind.startswith("text/") and (charset := part.get_content_charset()):
                payload = decode(payload, name, charset).encode("utf-8-sig")
            mail.attachments.append((title or f"attachment{mimetypes.guess_extension(kind) or ''}", payload))
    return mail


def _shown_parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """Of alternative bodies, a mail program shows the richest, which comes last."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    parts: list[Any] = list(part.iter_parts())
    if part.get_content_subtype() == "alternative":
        parts = [each for each in parts if each.get_content_type() != "text/calendar"][-1:]
    for each in parts:
        yield from _shown_parts(each)


def _outlook(data: bytes, name: str) -> Mail:
    from oxmsg import Message

    message = Message.load(data)
    to = ", ".join(f"{each.name} <{each.email_address}>" for each in message.recipients)
    markup = message.html_body
    bodies = read_markup(markup, name).pages if markup else [Page(text=(message.body or "").replace("\r\n", "\n"))]
    # A message inside a message has no bytes of its own. It is then named as unread.
    files = [(each.file_name or "An attached message", each.file_bytes or b"") for each in message.attachments]
    return Mail({"From": message.sender, "To": to, "Subject": message.subject}, message.sent_date, bodies, files)
